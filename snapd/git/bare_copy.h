/*
 * A bare repository on the host that stands for one in a workspace. It holds that one's files of
 * objects and nothing else, so no hook, configuration or alternate of the workspace's is ever read.
 */
#pragma once

#include "fs/transfer/transfer.h"

struct bare_copy {
    const struct tree *tree;
    const char *repository; /* in the tree's project */
    const char *lender;     /* a repository of the host whose objects need no copy, or NULL */
    const char *path;
    bool is_sha256;
    struct progress *progress;
};

int bare_copy_make(const struct bare_copy *copy);

/* Gives it the index too. */
int bare_copy_add_index(const struct bare_copy *copy);

/* Writes a new file in it, and the directories above that. */
int bare_copy_put(const struct bare_copy *copy, const char *name, const char *format, ...)
    PRINTF_LIKE(3);
