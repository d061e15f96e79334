#pragma once

#include "snapd/history/history.h"

/*
 * Makes a path of the host absolute and free of symlinks; its last name need not exist. Refuses one
 * in the store or in a snapfs mount, which the daemon must never wait on.
 */
int host_path_resolve(const struct caller *caller, const char *path, struct buf *out);
