/* The options of a run, which `config` keeps as a workspace's defaults in the same form. */
#pragma once

#include "client/proto/json.h"

#include <stdint.h>

/* Checks the options among a request's fields, and gives `defaults` (may be NULL) with them
 * applied. */
int options_merge(json_t *defaults, json_t *request, json_t **out, struct error *error);

/* In nanoseconds; 0 is never. */
int64_t options_timeout(const json_t *options);
int64_t options_checkpoint(const json_t *options);

/* How many of its latest steps a workspace keeps the snapshots of, and for how many nanoseconds. */
json_int_t options_keep(const json_t *options);
int64_t options_keep_for(const json_t *options);
