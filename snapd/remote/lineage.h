/*
 * Snapshots get new ids in each store. So that work which comes back can be merged, what is pushed
 * lists the roots that its project has had or merged, and what is pulled descends from the latest
 * of those that the store knows. There are two such where pushes have crossed, and each store has
 * merged the other's. The lists are arrays of struct hash, of up to ANCESTORS_LIMIT.
 */
#pragma once

#include "snapd/history/records.h"

int lineage_trace(struct store *store, struct id snapshot, struct buf *roots);

/* `out` starts empty, and stays so if there is none. The caller holds the removal_lock. */
int lineage_find(struct store *store, const struct buf *roots, struct id out[MAX_PARENTS]);
