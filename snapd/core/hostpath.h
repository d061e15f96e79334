#pragma once

#include "snapd/core/daemon.h"

/*
 * Makes a path of the host absolute and free of symlinks; its last name need not exist. Refuses one
 * in the store or in a snapfs mount, which the daemon must never wait on.
 */
int host_path_resolve(const struct caller *caller, const char *path, struct buf *out);

/* Adds to a list of strings those places: the store and every mount. */
int host_paths_forbidden(const struct daemon *daemon, struct strings *out);

/*
 * Resolves a path that exists in the caller's home. `relative` is its place there as it was
 * spelled, so a symlink to a file elsewhere stands for that file.
 */
int host_path_in_home(const struct caller *caller, const char *path, struct buf *resolved,
                      struct buf *relative);

/* Appends the path, with the caller's home for a leading ~. */
int host_path_expand(const struct caller *caller, const char *path, struct buf *out);

/* host_path_resolve(), for a directory that is to be an origin. */
int host_path_project(const struct caller *caller, const char *directory, struct buf *out);
