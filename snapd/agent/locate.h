/* Finding one setting by its exact place, so that no mention of its name elsewhere can pass for it.
 */
#pragma once

#include "fs/secrets/tokens.h"

/*
 * Returns 1 with the string at a dotted path, without its quotes, if that is not empty. The text is
 * JSON, which may have comments, or else TOML or a list of variables.
 */
int locate_setting(const char *text, bool is_json, const char *path, struct token *out);

/* What lies between the quote at `start` and the next one, or else the end of the line. */
struct token locate_quoted(const char *start);
