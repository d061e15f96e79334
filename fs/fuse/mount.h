/*
 * One volume, served to the kernel over one FUSE connection.
 *
 * Caveats:
 * - The kernel caches everything without expiry. While a volume is mounted, change it only through
 *   the mount or with mount_edit().
 * - No thread of this process may touch the mount's path, other than through these calls.
 * - The caller makes one call at a time on a mount.
 */
#pragma once

#include "fs/tree/volume.h"

struct mount;

/* Mounts on an empty directory, whose path is absolute and free of symlinks. */
int mount_start(struct volume *volume, const char *path, bool allow_other, struct mount **out,
                struct error *error);

/* Unmounts and frees. Returns -EBUSY while the mount is in use, unless `force` is set. */
int mount_stop(struct mount *mount, bool force, struct error *error);

const char *mount_path(const struct mount *mount);

/* False once something else has unmounted it. */
bool mount_is_alive(const struct mount *mount);

/* Returns 1 if a process has a file locked or open; with an id of 0, any. Works during an edit. */
int mount_is_locked(const struct mount *mount, file_id id);

/* Appends the path of an area's root on the host. */
int mount_area_path(const struct mount *mount, enum area area, struct buf *out);

/* Brings into the volume whatever was written through shared mappings before this call. */
int mount_flush(struct mount *mount);

/* volume_edit_if(), after which no process sees the old state, and watchers have been told. */
int mount_edit(struct mount *mount, enum if_full if_full, volume_editor *edit, void *context,
               struct tree_state *after);
