/* Questions about the commits of the origin's repository, which the caller's git answers. */
#pragma once

#include "fs/base/buf.h"

/* The commits that lead to `to` and not to `from`. */
struct git_range {
    const char *from, *to;
};

/*
 * Gives 1 if none of them changes any of `paths`, a list of strings. Gives 0 if one does, or if git
 * cannot tell.
 */
int git_log_leaves_alone(char *const *caller, const char *origin, struct git_range range,
                         const struct buf *paths);
