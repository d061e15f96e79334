/* The paths that a git configuration names. */
#pragma once

#include "fs/base/buf.h"

struct git_path_context {
    const char *home;      /* for ~/, or NULL */
    const char *program;   /* git, for %(prefix)/, or NULL */
    const char *directory; /* for a relative path, or NULL */
};

/* Returns 1 with the absolute path that git takes a value for, or 0 if it takes it for none. */
int git_path_expand(const char *value, struct git_path_context context, struct buf *out);
