/* The limit on the memory of a run that has no cgroup for it. */
#pragma once

#include "snapd/init/members.h"

#include <stdint.h>

struct memory_watch {
    uint64_t limit; /* or 0 for no watch */
    uint64_t peak;
    int64_t due;          /* of the next check, by clock_steady() */
    uint64_t machine_had; /* of shared memory, at the start */
    uint64_t others_have; /* in /run and /dev/shm */
};

void memory_watch_begin(struct memory_watch *watch, uint64_t limit);

/* Another run has started, and may have ended again by the next check. */
static inline void memory_watch_note_company(struct memory_watch *watch)
{
    watch->others_have = UINT64_MAX;
}

/* Returns whether the run is over its limit. `alone` says that the keeper has no other. */
bool memory_watch_check(struct memory_watch *watch, const struct members *members, bool alone);
