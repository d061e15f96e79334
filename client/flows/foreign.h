/* Parsing JSON that other programs write. */
#pragma once

#include "client/proto/json.h"

/*
 * Parses with Jansson's `flags`, or returns NULL. A byte-order mark is skipped. Half a surrogate
 * pair, which JavaScript leaves when it cuts a string short, becomes U+FFFD, also in `text`.
 */
json_t *foreign_parse(char *text, size_t length, size_t flags, json_error_t *problem);
