/* The limit on the memory of runs that have no cgroup for it. */
#pragma once

#include "fs/base/array.h"
#include "snapd/init/members.h"

/* One limit: of a run, or of all the runs that share theirs. */
struct memory_watch {
    uint64_t limit;        /* or 0 for no watch */
    int64_t earliest, due; /* of the next check, by clock_steady() */
    uint64_t machine_had;  /* of shared memory, at the start */
    uint64_t others_have;  /* in /run and /dev/shm */
};

void memory_watch_begin(struct memory_watch *watch, uint64_t limit);

/* Another run has started, and may have ended again by the next check. */
static inline void memory_watch_note_company(struct memory_watch *watch)
{
    watch->others_have = UINT64_MAX;
}

struct watched_run {
    const struct members *members;
    struct memory_watch *watch;
    bool is_alone; /* the keeper has no run outside that watch */

    /* A check sets these. */
    uint64_t used; /* or 0, if the watch is well within its limit */
    bool must_end; /* the watch is over its limit, and none of its runs uses more */
};

DEFINE_ARRAY(watched_runs, struct watched_run);

/* Checks the watches that are due, if any is. */
void memory_watch_check(struct watched_runs *runs);
