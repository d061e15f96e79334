/*
 * The strings that a file of settings assigns to names, be it JSON, TOML or a list of variables.
 * Everything else stays as it was written.
 */
#pragma once

#include "fs/base/buf.h"

/* Whether a file of this name has such settings. */
bool withhold_applies_to(const char *file);

/* Returns 1 with the first value of `name` that is not empty. */
int withhold_find(const char *text, const char *name, struct buf *out);

/*
 * Appends the text with the values that `replacements`, a list of NAME=VALUE, gives. Any other
 * credential becomes "withheld".
 */
int withhold_rewrite(const char *text, char *const *replacements, struct buf *out);
