/* Absolute paths as text. Nothing here looks at a file, so no symlink is followed. */
#pragma once

#include "fs/base/buf.h"

/* Gives a path, which if relative starts at `directory`, without "." and "..". `out` is empty. */
int absolute_path(const char *directory, const char *path, struct buf *out);

/* Cuts off the last slash and what follows it, so the root becomes "". That stays as it is. */
void absolute_path_drop_name(struct buf *path);
