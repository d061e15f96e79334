/* Where a path of the host leads, and whether a run can have chosen that. */
#pragma once

#include "fs/base/buf.h"

enum traced_place {
    TRACED_ON_HOST,     /* only the user can have changed it, or the way to it */
    TRACED_IN_GIT_DATA, /* the same, and the workspace has a copy: it is in the origin's .git */
    TRACED_IN_PROJECT,  /* `apply` can write it */
    TRACED_NOWHERE,     /* a loop of symlinks, or in a mounted workspace */
};

/*
 * Resolves an absolute path, which need not exist, and gives its place. It stops at a symlink that
 * a run can have made, so a result in the project means the same inside a run. `origin` may be
 * NULL.
 */
int trace_path(const char *path, const char *origin, struct buf *out);
