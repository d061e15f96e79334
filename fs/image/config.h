/*
 * How an image is run. This is kept in the root area itself, so it goes wherever a snapshot goes,
 * and may come from anybody: each load checks it.
 */
#pragma once

#include "fs/tree/path.h"

struct image_config {
    struct buf project; /* where the project area is mounted: absolute and normal */
    struct buf home;    /* the same for the home area; empty if the image has no place for it */
    struct buf user;    /* the image's USER and WORKDIR; either may be empty */
    struct buf workdir;
    struct strings env;             /* each NAME=VALUE */
    struct strings entrypoint, cmd; /* only in an import; afterwards see struct image_command */
};

#define AUTO_IMAGE_CONFIG AUTO(image_config_release)

void image_config_release(struct image_config *config);

static inline bool image_is_present(const struct tree *tree)
{
    return !ref_is_null(&tree->areas[AREA_ROOT].root);
}

/* `out` starts as all zeroes. */
int image_config_decode(const struct buf *bytes, struct image_config *out);
int image_config_load(const struct tree *tree, struct image_config *out, struct error *error);
int image_config_store(struct tree *tree, const struct image_config *config, struct error *error);

/* What the image would start by itself. An image of an early store has none of it. */
struct image_command {
    struct buf workdir; /* even if runs start in the project instead */
    struct strings entrypoint, cmd;
};

#define AUTO_IMAGE_COMMAND AUTO(image_command_release)

void image_command_release(struct image_command *command);
int image_command_store(struct tree *tree, const struct image_config *config, struct error *error);
int image_command_load(const struct tree *tree, struct image_command *out);

/* Whether an area can be mounted at a path. */
bool image_can_mount_at(const char *path);

/* The area that a run finds at a normal path below the root, and the path within that area. */
struct tree_path image_locate(const struct image_config *config, const char *path);
