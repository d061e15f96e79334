/* One candidate of an exploration, or one snapshot of a bisection, up to its verdict. */
#pragma once

#include "client/flows/daemon_call.h"
#include "client/flows/exploration.h"
#include "fs/base/lock.h"

#include <stdatomic.h>

struct trial {
    const struct exploration *exploration;
    const struct explore_candidate *candidate;
    const char *workspace;
    const char *at; /* in place of a candidate: a snapshot, to test on a throwaway fork */
    const atomic_bool *cancelled;
    struct mutex *lock;
    json_t *row;            /* lock; what the result says of it */
    int64_t started, ended; /* lock; by clock_steady(), or 0 */
    int kill_fd;            /* lock; reaches its run while it is in progress, and is -1 otherwise */
};

/* Returns 1 if it passed, 0 if not, or -1 with an {"error"} object if no candidate could. */
int trial_run(struct trial *trial, json_t **problem);

/* Ends the run that it is in. The caller has set `cancelled`, and holds the lock. */
void trial_kill(const struct trial *trial);
