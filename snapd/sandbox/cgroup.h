/* Limits on memory, CPU and processes, by a cgroup for each run, beneath the daemon's own. */
#pragma once

#include "fs/base/error.h"
#include "snapd/init/protocol/control.h"

#include <stddef.h>

enum controller {
    CONTROL_MEMORY,
    CONTROL_PIDS,
    CONTROL_CPU,
    CONTROLLERS,
};

/* By controller: bytes, processes and threads, thousandths of a CPU. 0 is no limit. */
struct limits {
    uint64_t of[CONTROLLERS];
    bool are_shared; /* they hold for all of the workspace's runs that share them, together */
};

bool limits_equal(const struct limits *a, const struct limits *b);

/* The cgroups that one daemon can use, found at first use. Thread-safe. */
struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);

/* Returns the version that enforces a controller, or 0. */
int cgroups_version(struct cgroups *cgroups, enum controller controller);

/* What the user can do about a controller that is missing. */
const char *cgroups_hint(struct cgroups *cgroups);

struct cgroup;

/*
 * Sets the limits for which there is a controller. Shared limits are set on a parent. That is the
 * parent of `sibling`, which has equal limits; or a new one, if `sibling` is NULL.
 */
int cgroup_make(struct cgroups *cgroups, const char *name, const struct limits *limits,
                const struct cgroup *sibling, struct cgroup **out);

/* Its processes must have ended. */
void cgroup_remove(struct cgroup *cgroup);

/* Opens what a new process needs to join it. Returns their count; sets whether it is version 2. */
int cgroup_open_join_fds(const struct cgroup *cgroup, int fds[MAX_CGROUPS], bool *unified);

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
bool cgroup_refused_a_fork(const struct cgroup *cgroup);

/* Returns 0 where the kernel does not tell. */
uint64_t cgroup_peak_memory(const struct cgroup *cgroup);
