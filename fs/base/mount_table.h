/* The kernel's table of mounts. */
#pragma once

#include "fs/base/buf.h"

/* Where a mount that is not on the host lies, in the namespace that holds it. */
#define PRIVATE_MOUNT_PATH "/mount"

#define FILESYSTEM_TYPE "fuse.snapfs"

/* Adds the mount point of every snapfs mount, of any store, to a list of strings. */
int mount_table_list(struct strings *paths);

/* Appends a text that changes with each mount or unmount of another type below a directory. */
int mount_table_describe_below(const char *directory, struct buf *out);
