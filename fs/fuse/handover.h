/*
 * Passing a framed mount from one volume to another, with all that the kernel has cached of the
 * files that the two have in common. In between it is parked, on a private copy of its last tree.
 *
 * A process that held anything on the mount would see the next volume, and write to it. So the
 * caller accounts for the sandboxes, and calls mount_keep() unless each has let go. The only other
 * way in is through the lobby, which is watched here.
 */
#pragma once

#include "fs/fuse/mount.h"

/* From now on it never leaves its volume. */
void mount_keep(struct mount *mount);

/* Returns -EBUSY, with no change, if it must stay. After success the volume may be closed. */
int mount_park(struct mount *mount, struct engine *engine);

/* How many files and directories the kernel has cached. */
size_t mount_count_cached(const struct mount *mount);

/* What a parked mount would save a tree's runs, and what its last volume's would lose. */
struct mount_fit {
    int64_t gain, loss; /* roughly, in microseconds */
};

/* Returns -ERANGE as soon as the gain is known to be less than `least`. */
int mount_measure_fit(const struct mount *mount, const struct tree *tree, int64_t least,
                      struct mount_fit *out);

/* Has a parked mount serve a volume that has no mount. After a failure it can only be stopped. */
int mount_resume(struct mount *mount, struct volume *volume);
