/* Paths as a process inside an image sees them: its root is where "/" starts and ".." stops. */
#pragma once

#include "fs/image/config.h"

enum last_name {
    KEEP_LAST,
    FOLLOW_LAST
};

/*
 * Fills `out`, which starts empty, with the normal path below the root that remains once symlinks
 * are followed. It need not exist. With `mounts` the other areas are in their places; with NULL
 * the root area stands alone.
 */
int rooted_resolve(const struct tree *tree, const struct image_config *mounts, const char *path,
                   enum last_name last, struct buf *out);

/* The same for a layer's entry, with the count of names that it passed, in symlinks too. */
int rooted_resolve_entry(const struct tree *tree, const char *path, struct buf *out,
                         uint64_t *steps);

/* Finds a file of the root area, following every symlink. */
int rooted_lookup(const struct tree *tree, const char *path, struct inode *out);
