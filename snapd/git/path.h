/* The paths that a git configuration names, and whether a run can have chosen where they lead. */
#pragma once

#include "fs/base/buf.h"

struct git_path_context {
    const char *home;      /* for ~/, or NULL */
    const char *program;   /* git, for %(prefix)/, or NULL */
    const char *directory; /* for a relative path, or NULL */
};

/* Returns 1 with the absolute path that git takes a value for, or 0 if it takes it for none. */
int git_path_expand(const char *value, struct git_path_context context, struct buf *out);

enum git_path_place {
    GIT_PATH_ON_HOST,     /* only the user can have changed it, or the way to it */
    GIT_PATH_IN_GIT_DATA, /* the same, and the workspace has a copy: it is in the origin's .git */
    GIT_PATH_IN_PROJECT,  /* `apply` can write it */
    GIT_PATH_NOWHERE,     /* a loop of symlinks, or in a mounted workspace */
};

/*
 * Resolves an absolute path, which need not exist, and gives its place. It stops at a symlink that
 * a run can have made, so a result in the project means the same inside a run. `origin` may be
 * NULL.
 */
int git_path_resolve(const char *path, const char *origin, struct buf *out);
