/* Cutting results down to fit a model's context. */
#pragma once

#include "client/mcp/tool.h"

/* Both ends of a text. `again` is the call that gives the rest, but for its offset. */
int truncate_ends(json_t *result, const char *key, const struct excerpt *text, const char *again);

int truncate_tail(json_t *result, const char *key, const struct excerpt *text);

/* One page, with "next_offset" unless it is the last. */
int truncate_page(json_t *result, const char *key, const struct excerpt *text, uint64_t lines);

/* A run's "stdout" and "stderr", which share the budget. */
int truncate_output(json_t *run, size_t budget);

/* Keeps the items of a list that fit, and counts the others in KEY_omitted. */
int truncate_list(json_t *result, const char *key, size_t budget);

/* The same from the call's "offset" on, with "next_offset". */
int truncate_list_page(struct tool_call *call, const char *key);
