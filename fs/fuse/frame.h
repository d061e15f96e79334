/*
 * The kernel refuses a link or a rename between two mounts, even of one filesystem. So for runs, a
 * mount shows the areas at the paths that they have in a sandbox, and becomes the sandbox's root.
 *
 * - Without an image, the directories above the areas are the frame: read-only, and in no snapshot.
 * - An area's root takes the place of a directory of the frame or of another area: its joint.
 * - Like a mount, a joint goes along when a run renames a directory above it. While the user has a
 *   symlink to the project, it is held to its path, so that nothing can lead that link elsewhere.
 * - A directory can have one place in the kernel's cache. So a mount is made for one set of paths,
 *   and its own root is not the project, but an empty directory: the lobby.
 * - An area that has no joint is reached by an unlisted name in the mount's root.
 *
 * The volume's lock guards all of this.
 */
#pragma once

#include "fs/fuse/mount.h"
#include "fs/tree/names.h"

struct frame {
    size_t count; /* 0 in a plain mount */
    struct joint {
        enum area area;
        char *path;
        file_id covered;      /* or 0 while the tree lacks that directory */
        uint64_t generation;  /* of that */
    } joints[AREA_COUNT + 1]; /* the first is "/" */
    struct map on_way;        /* the directories on the joints' paths, as keys */
    struct tree draft;        /* its project is the frame, which cannot be changed in place */
    uint64_t contents;        /* a hash of just what it holds, or 0 */
};

#define FRAME_LOBBY file_id_of(AREA_FRAME, 0)

int frame_init(struct mount *mount, struct tree *tree, const struct area_paths *paths);
void frame_release(struct frame *frame, struct tree *tree);

/* The root of the area that takes a directory's place, or else the same id. */
file_id frame_cross(const struct frame *frame, file_id id);

/* The reverse. */
file_id frame_cross_back(const struct frame *frame, file_id id);

/*
 * These refuse to remove a joint's name, or to move it or one above it to the directory `to`. The
 * second returns 1 if a joint goes along.
 */
int frame_check_removal(const struct frame *frame, const struct tree *tree, struct place place);
int frame_check_move(const struct mount *mount, const struct tree *tree, struct place place,
                     file_id to);

/* In an edit: makes the joints that it took away, unless nobody is using the mount. */
int frame_mend(const struct mount *mount, struct tree *tree);

/* After an edit, or the move of a directory. */
void frame_find_joints(struct mount *mount, const struct tree *tree);

/* Appends the path that an area's root has now within the mount. */
int frame_area_path(const struct frame *frame, const struct tree *tree, enum area area,
                    struct buf *out);

/* Returns the root of the area that an unlisted name in the mount's root leads to, or 0. */
file_id frame_find_unlisted(const struct frame *frame, const char *name);
