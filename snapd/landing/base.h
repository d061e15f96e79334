/* The latest state that two snapshots have shared. */
#pragma once

#include "snapd/landing/drafts.h"

/*
 * `paths`, up to a NULL, are those that the merge is limited to. Gives -ENOENT if the two share
 * nothing. The caller holds the removal_lock.
 */
int base_find(struct drafts *drafts, struct id ours, struct id theirs, char *const *paths,
              struct tree_state *out);
