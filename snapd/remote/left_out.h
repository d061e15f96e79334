/* Removing the secrets from what is to be pushed, and listing what was removed. */
#pragma once

#include "snapd/remote/masked_logs.h"
#include "snapd/remote/push_manifest.h"

struct earlier_state {
    struct tree_state state;
    struct volume *anchor; /* protects it from a collection; NULL if there is no such state */
};

/* What the runs that led to a snapshot may have left in it. All zeroes is nothing. */
struct earlier_runs {
    struct strings tokens; /* from their secret variables */
    struct strings token_digests;
    struct earlier_state first;   /* the oldest ancestor that has its files */
    struct earlier_state updated; /* the latest such that an update made */
};

void earlier_runs_release(struct earlier_runs *earlier);

/* The caller holds the removal_lock. */
int earlier_runs_find(struct daemon *daemon, const struct lineage *lineage,
                      struct earlier_runs *out);

/*
 * Replaces the manifest's snapshots with ones that have neither credentials nor overwritten bytes,
 * which new `volumes` keep. For a run, takes the values that `--env NAME` passed on out of its
 * record, and adds to `masking` what its input and output must not show.
 */
int left_out_remove(struct engine *engine, struct push_manifest *manifest,
                    const struct earlier_runs *earlier, struct volume *volumes[TREE_LOGS],
                    struct masking *masking);
