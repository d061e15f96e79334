/* The options of a run, which `config` keeps as a workspace's defaults in the same form. */
#pragma once

#include "client/proto/json.h"
#include "snapd/sandbox/cgroup.h"

#define SEED_LIMIT ((json_int_t)1 << 53) /* every reader of JSON keeps those below it exact */

/*
 * Checks the options among a request's fields, and gives `defaults` (may be NULL) with them
 * applied.
 */
int options_merge(json_t *defaults, json_t *request, json_t **out, struct error *error);

/*
 * In nanoseconds; 0 is never. Only a run that somebody may forget to watch has a default timeout.
 */
int64_t options_timeout(const json_t *options, bool interactive);
int64_t options_checkpoint(const json_t *options);

/* How many steps a workspace keeps the snapshots of, and for how many nanoseconds; 0 is all. */
json_int_t options_keep(const json_t *options);
int64_t options_keep_for(const json_t *options);

/* The option that sets each controller's limit. */
extern const char *const limit_options[CONTROLLERS];

/* For all of these, 0 is no limit. `available` is the free space on the store's disk. */
struct limits options_limits(const json_t *options);
uint64_t options_disk(const json_t *options, uint64_t available);

/* The bytes that are kept of each stream. */
uint64_t options_keep_output(const json_t *options);

bool options_host_network(const json_t *options);
