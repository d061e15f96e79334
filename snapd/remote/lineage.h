/*
 * Snapshots get new ids in each store. So that work which comes back can be merged, what is pushed
 * lists the roots that its project has had, and what is pulled descends from the latest of those
 * that the store knows. The lists are arrays of struct hash.
 */
#pragma once

#include "snapd/history/records.h"

int lineage_trace(struct store *store, struct id snapshot, struct buf *roots);

/* `out` is empty if there is none. The caller holds the removal_lock. */
int lineage_find(struct store *store, const struct buf *roots, struct id *out);
