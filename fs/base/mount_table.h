/* snapfs's entries in the kernel's table of mounts. */
#pragma once

#include "fs/base/buf.h"

#define FILESYSTEM_TYPE "fuse.snapfs"

/* Adds the mount point of every snapfs mount, of any store, to a list of strings. */
int mount_table_list(struct strings *paths);
