/* The latest state that two snapshots have shared. */
#pragma once

#include "snapd/landing/drafts.h"

/*
 * Sets the base of a merge whose other fields are set. Returns -ENOENT if the two share nothing.
 * The caller holds the removal_lock.
 */
int base_find(struct drafts *drafts, struct id ours, struct id theirs, struct three_way *three_way);

/* Refuses a base that stands in for a later one, unless the user removed that one. */
int base_check_exact(const struct caller *caller, const struct three_way *three_way);
