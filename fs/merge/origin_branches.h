/* The origin's branches, as remote-tracking refs of a workspace's repository. */
#pragma once

#include "fs/merge/graft.h"

/* The repository may have a remote called origin already. */
#define ORIGIN_REMOTE "snapfs-origin"
#define ORIGIN_BRANCHES "refs/remotes/" ORIGIN_REMOTE

/*
 * Makes those refs in the graft's tree what the branches are in its source. A repository first gets
 * them when its own branches and HEAD no longer show where the origin's are.
 */
int origin_branches_offer(struct graft *graft, const char *repository);
