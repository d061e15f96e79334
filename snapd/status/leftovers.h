/* Work in a fork that no apply would bring to the directory. */
#pragma once

#include "snapd/status/standing.h"

/* From the least valuable on. */
enum leftover_kind {
    LEFTOVER_NONE,
    LEFTOVER_HOME, /* or the image's files */
    LEFTOVER_IGNORED,
    LEFTOVER_STAGED,
    LEFTOVER_COMMITS,
};

/*
 * Gives the most valuable kind that there is, and appends a path of it, as users write paths.
 * Caches and /tmp do not count, nor does what the directory has too. Needs the removal_lock.
 */
int leftovers_find(const struct standing *standing, const struct origin *origin, struct buf *path);
