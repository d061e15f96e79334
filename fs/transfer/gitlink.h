/* Repositories whose data lies elsewhere: linked worktrees, submodules, and shared clones. */
#pragma once

#include "fs/transfer/transfer.h"

struct git_location {
    struct buf own;    /* where HEAD and the index are */
    struct buf common; /* where objects and refs are; the same, except for a linked worktree */
};

#define AUTO_GIT_LOCATION AUTO(git_location_release)

/*
 * Follows the .git of a working tree of the host. Returns 1 if that leads to a repository, else 0.
 */
int gitlink_locate(const char *worktree, struct git_location *out);
void git_location_release(struct git_location *location);

/* Where a .git that was a link has become a directory, that holds the link under this name. */
#define GITLINK_ORIGINAL "snapfs-link"

/* Makes an imported repository, named by the relative path of its .git, need nothing outside. */
int gitlink_absorb(struct volume *volume, const struct import *import, const char *dot_git,
                   struct progress *progress, struct error *error);
