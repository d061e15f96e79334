/* Checking and merging run options, and the values of those that are left out. */
#pragma once

#include "client/proto/run_options.h"
#include "snapd/sandbox/cgroup.h"

#define SEED_LIMIT ((json_int_t)1 << 53) /* every reader of JSON keeps those below it exact */
#define MAX_KEEP_OUTPUT (1024 * MIB)

extern const struct run_options no_options;

/*
 * Checks `given`, and fills in `out` with a copy of `defaults` that has them applied. A relative
 * path starts at `directory`, which may be NULL.
 */
int options_merge(const struct run_options *defaults, const struct run_options *given,
                  const char *directory, struct run_options *out, struct error *error);

/* In nanoseconds; 0 is never. An interactive or detached run has no default timeout. */
int64_t options_timeout(const struct run_options *options, bool interactive);
int64_t options_checkpoint(const struct run_options *options);

/* How many steps a workspace keeps the snapshots of, and for how many nanoseconds; 0 is all. */
json_int_t options_keep(const struct run_options *options);
int64_t options_keep_for(const struct run_options *options);

/* The option that sets a controller's limit. */
const struct run_option *limit_option(enum controller controller);

/* For all of these, 0 is no limit. `available` is the free space on the store's disk. */
struct limits options_limits(const struct run_options *options);
uint64_t options_disk(const struct run_options *options, uint64_t available);

static inline bool limit_is_looser(uint64_t limit, uint64_t usual)
{
    return usual && (!limit || limit > usual);
}

/* The bytes that are kept of each stream. */
uint64_t options_keep_output(const struct run_options *options);

bool options_host_network(const struct run_options *options);
