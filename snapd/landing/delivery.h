/* What `apply --branch` brings to one repository: the origin's own, or a submodule's. */
#pragma once

#include "fs/transfer/gitlink.h"
#include "snapd/git/lfs.h"
#include "snapd/git/new_commits.h"

/* What all the deliveries of one apply share. */
struct delivery_setting {
    const char *origin, *branch, *program;
    char *const *env;    /* for git */
    const char *scratch; /* a directory */
    const struct tree *tree;
    struct progress *progress;
    struct error *error;
};

struct delivery {
    const struct delivery_setting *setting;
    struct buf path;            /* of the working tree in the project; empty for the top */
    struct buf repository;      /* in the workspace */
    struct buf worktree;        /* on the host; empty if it is not checked out */
    struct git_location target; /* on the host */
    bool is_new;                /* and the target has to be made */
    struct git_ids wanted;      /* the newest first */

    /* From delivery_prepare() on. */
    struct buf copy, overrides; /* paths in the scratch directory */
    struct git_ids tips;        /* the commits that need a ref */
    bool takes_branch;          /* for the first of them */
    struct new_commits commits; /* of whose LFS objects only those to bring are left */
    struct lfs_route lfs;
    uint64_t lfs_missing;
    bool demands_signing;
};

DEFINE_ARRAY(deliveries, struct delivery);

/* Makes every check, and writes only to the scratch directory, under a number of its own. */
int delivery_prepare(struct delivery *delivery, size_t number);
int delivery_complete(const struct delivery *delivery);
void delivery_release(struct delivery *delivery);

/* For reading what the workspace's repository holds, once it is prepared. */
struct git_command delivery_source(const struct delivery *delivery);

/* Appends the ref that a tip gets. */
int delivery_ref(const struct delivery *delivery, const struct git_id *tip, struct buf *out);
