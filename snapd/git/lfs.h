/* Git LFS objects on their way from a workspace to a repository of the host. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/git/settings.h"

/* Whether a value of lfs.storage leads out of the repository. A run then has the usual place. */
bool lfs_storage_is_outside(const char *value);

struct lfs_route {
    const struct tree *tree;
    struct buf from; /* the storage in the tree's project */
    struct buf to;   /* the host's */
    struct progress *progress;
    struct error *error;
};

/* `common` is the host's repository, and `settings` are those in effect there. */
int lfs_route_plan(struct lfs_route *route, const char *repository, const char *common,
                   const char *origin, const struct git_settings *settings);
void lfs_route_release(struct lfs_route *route);

enum lfs_state {
    LFS_THERE,   /* the host has it */
    LFS_READY,   /* the workspace has it, with the right hash */
    LFS_MISSING, /* neither has it */
};

/* Gives an object's state, or fails if it is damaged. `id` is 64 hex digits. */
int lfs_check(const struct lfs_route *route, const char *id);

/* Copies an object that is ready, atomically and durably. */
int lfs_bring(const struct lfs_route *route, const char *id);
