/*
 * Files and symlinks that snapfs keeps in a workspace's home and /tmp, in step with the host. They
 * are ordinary files there, so a run can replace them; once it has, they are the workspace's own.
 */
#pragma once

#include "fs/tree/path.h"
#include "snapd/sandbox/host_mounts.h"

struct carried_file {
    char *path, *content; /* the path is absolute */
    bool is_link;
};

struct carried {
    char *home;
    ARRAY(struct carried_file) files;
    struct strings scopes; /* at these paths, or just below, what is no longer carried is removed */
};

void carried_release(struct carried *carried);

/* Where a workspace keeps a path of the home or of /tmp. For any other, the `path` is NULL. */
struct tree_path carried_locate(const char *home, const char *path);
bool carried_can_hold(const struct carried *carried, const char *path);

/* The first file for a path stays. */
int carried_add(struct carried *carried, const char *path, const char *content, bool is_link);

const struct carried_file *carried_find(const struct carried *carried, const char *path);

/* Leaves the workspace with the files that it has, as a replay needs. */
void carried_keep_present(struct carried *carried);

/* No carried file stays in the way of one of the mounts. */
bool carried_is_current(const struct carried *carried, const struct host_mounts *host_mounts,
                        const struct tree *tree);
int carried_update(const struct carried *carried, const struct host_mounts *host_mounts,
                   struct tree *tree);

/* Whether snapfs put it there, and no run has written it since. */
bool inode_is_carried(const struct inode *inode);
