/* Where a workspace's areas appear inside a run. */
#pragma once

#include "fs/fuse/mount.h"

enum {
    LAYOUT_MAX = AREA_COUNT + 1
};

struct layout {
    size_t count;
    struct layout_area {
        enum area area;
        struct buf target;
    } areas[LAYOUT_MAX]; /* each after those that it lies within */
    ARRAY(struct layout_mount) mounts;
    struct strings scratch;       /* the directories that --scratch makes */
    struct strings private_paths; /* those of --private, each after any that it lies within */
};

/* Something else that is mounted, such as a path of the host, perhaps within an area. */
struct layout_mount {
    const char *target; /* borrowed */
    bool directory;
};

#define AUTO_LAYOUT AUTO(layout_release)

int layout_plan(const char *origin, const char *home, struct layout *out);
/* The same within an image, whose root comes first. `home` may be "". */
int layout_plan_image(const char *project, const char *home, struct layout *out);
void layout_release(struct layout *layout);

/* Shows the project at a second path too, unless that is taken. Once at most. */
int layout_alias(struct layout *layout, const char *path);

/* Whether the tree has a mount point for it, or can be given one. */
bool layout_has_room(const struct layout *layout, const struct tree *tree,
                     struct layout_mount mount);

/*
 * A mount within an area needs a mount point there. These are made before a run's first snapshot,
 * so that they do not count as its changes, and no restore removes them while it runs.
 */
bool layout_is_ready(const struct layout *layout, const struct tree *tree);
int layout_prepare(const struct layout *layout, struct tree *tree, struct error *error);

/* Keeps other runs from moving the private directories aside: pins each, and all above it. */
int layout_pin(const struct layout *layout, struct mount *mount, uint64_t owner,
               struct error *error);
