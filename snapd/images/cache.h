/*
 * What pulls and builds keep for the next one: the store's directory `images`, and the unpacked
 * layers of fs/image/layer_cache.h. No workspace needs any of it.
 *
 * An import holds a shared flock on the directory, and clearing takes an exclusive one.
 */
#pragma once

#include "snapd/images/tool.h"

struct image_cache {
    int lock;
    struct buf path;
    struct buf work; /* a directory for this import alone */
};

#define AUTO_IMAGE_CACHE AUTO(image_cache_close)
#define IMAGE_CACHE_INIT \
    {                    \
        .lock = -1       \
    }

int image_cache_open(const struct caller *caller, struct image_cache *out);
void image_cache_close(struct image_cache *cache);

/* Below the directory. The files of buildah's storage belong to the user's subordinate ids. */
#define CACHE_BLOBS "blobs"
#define CACHE_BUILDAH "buildah"

/* Appends the words that run a command with the rights of root over those files. */
int image_cache_enter(const struct tool *buildah, struct strings *argv);

/* Appends the work directory as the layout that a tool is to write. */
int image_cache_name_layout(const struct image_cache *cache, struct tool *tool, struct buf *out);

/* The bytes that the directory takes on disk. */
uint64_t image_cache_size(struct daemon *daemon);

bool image_cache_is_stale(const struct daemon *daemon);

/* Empties the cache, unless an import is using it, and adds to `freed`. */
int image_cache_clear(struct daemon *daemon, json_int_t *freed);
