/* Making the history of what is pulled a part of this store's. */
#pragma once

#include "snapd/remote/push_manifest.h"

/*
 * Records a manifest's snapshots and their ancestors, as made for `workspace`, and sets its `ids`
 * to those that have its files here. Nothing holds them yet: the caller has the removal_lock, and
 * the upkeep_lock so that no other pull does the same.
 */
int lineage_join(struct store *store, struct push_manifest *manifest, struct id workspace);
