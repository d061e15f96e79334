/* Remembers counts that are slow to work out, and that depend only on what never changes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A question is a text that names all that its answer depends on. An answer may be forgotten. */
bool memo_get(const char *question, json_int_t *out);
void memo_set(const char *question, json_int_t answer);
