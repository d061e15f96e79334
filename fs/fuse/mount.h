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

#include "fs/base/id_map.h"
#include "fs/tree/birth.h"
#include "fs/tree/path.h"
#include "fs/tree/volume.h"

struct mount;

/* Mounts on an empty directory, whose path is absolute and free of symlinks. */
int mount_start(struct volume *volume, const char *path, bool allow_other, struct mount **out,
                struct error *error);

/* The users of an image; all zeroes where there is only the daemon's. */
struct mount_users {
    int user_namespace; /* borrowed */
    struct id_map uids, gids;
};

/* Where areas are in a sandbox: each once, and after those that it lies within. */
struct area_paths {
    size_t count;
    struct area_path {
        enum area area;
        const char *path; /* absolute and normal; borrowed */
    } items[AREA_COUNT];
    struct mount_users users;
};

/* The same for a mount that is to be the root of sandboxes (frame.h). */
int mount_start_framed(struct volume *volume, const char *path, const struct area_paths *paths,
                       struct mount **out, struct error *error);
bool mount_is_framed(const struct mount *mount);

/*
 * A mount with users is private (private_mount.h): its path on the host stays empty, and a keeper
 * takes it from a mount namespace. The third returns -1 for any other mount.
 */
bool mount_is_private(const struct mount *mount);
const struct mount_users *mount_users(const struct mount *mount);
int mount_namespace(const struct mount *mount);

/* False once a run has moved an area, by renaming a directory above it. */
bool mount_is_in_order(const struct mount *mount);

/* Whether it is framed, and has the areas at these paths. */
bool mount_shows(const struct mount *mount, const struct area_paths *paths);

/* A mount point, symlink or generated file outside the areas. Its strings are borrowed. */
struct frame_entry {
    mode_t mode;
    const char *path, *content;
};

#define FRAME_DIRECTORY (S_IFDIR | 0555)

DEFINE_ARRAY(frame_entries, struct frame_entry);

/* Gives the frame these entries. Returns -EEXIST, with no change, if two want one place. */
int mount_fill_frame(struct mount *mount, const struct frame_entries *entries, bool keeps_others);

/* Until its owner's pins are taken away, no process can remove or rename a pinned directory. */
int mount_pin(struct mount *mount, uint64_t owner, struct tree_path directory);
void mount_unpin(struct mount *mount, uint64_t owner);

/* Unmounts and frees. Returns -EBUSY while the mount is in use, unless `force` is set. */
int mount_stop(struct mount *mount, bool force, struct error *error);

const char *mount_path(const struct mount *mount);

/* Makes writes fail that would take the tree's `growth` past `quota`. 0 is no limit. */
void mount_set_quota(struct mount *mount, int64_t quota);

/* False once something else has unmounted it. */
bool mount_is_alive(const struct mount *mount);

/* Positive if a process has a file locked or open; with a serial of 0, any. Works in an edit. */
int mount_is_locked(const struct mount *mount, ino_t serial);

/* Appends the path of an area's root on the host. */
int mount_area_path(const struct mount *mount, enum area area, struct buf *out);

/* Brings into the volume whatever was written through shared mappings before this call. */
int mount_flush(struct mount *mount);

/* volume_edit_if(), after which no process sees the old state, and watchers have been told. */
int mount_edit(struct mount *mount, enum if_full if_full, volume_editor *edit, void *context,
               struct tree_state *after);
