/* Where a daemon mounts workspaces when the user has named no place. */
#pragma once

#include "fs/base/buf.h"

/* Appends that directory: mnt in the store, unless fusermount3 may not mount there. */
int mount_directory_find(const char *store, struct buf *out);
