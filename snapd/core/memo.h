/* Remembers answers that are slow to work out, and that depend only on what never changes. */
#pragma once

#include "fs/base/buf.h"

#include <jansson.h>

/*
 * A question is a text that names all that its answer depends on. Any answer may be forgotten. This
 * appends the answer and returns 1, or returns 0.
 */
int memo_get_bytes(const char *question, struct buf *out);
void memo_set_bytes(const char *question, const void *bytes, size_t length);

/* The same for a count. */
bool memo_get(const char *question, json_int_t *out);
void memo_set(const char *question, json_int_t answer);
