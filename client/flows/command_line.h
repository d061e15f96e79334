/* Showing a command, which is a JSON array of words. */
#pragma once

#include "client/proto/json.h"

/* Appends the words as a shell would need them, with spaces between. */
int command_line_quote(const json_t *words, struct buf *out);

/* The same, but of `sh -c SCRIPT` or `bash -c SCRIPT` only the script. */
int command_line_brief(const json_t *words, struct buf *out);
