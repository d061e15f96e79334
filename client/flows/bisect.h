/* Finding the snapshot that broke a test. It prints nothing, and handles no signal. */
#pragma once

#include "client/flows/exploration.h"

/*
 * Searches the history of the workspace `settings->ref`, from the ref `good` on unless that is
 * NULL. Returns 0 with the result that docs/bisect.md describes, or -1 with an {"error"} object or
 * NULL.
 * For "." it adds the caller's subdirectory to `settings->run_fields`.
 */
int bisect(const struct exploration *settings, const char *good, json_t **answer);

/* bisect_diff.c: adds what differs between a result's `last_good` and `first_bad`. */
int bisect_add_diff(const struct exploration *settings, json_t *result);
