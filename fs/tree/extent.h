/*
 * A file's data is a set of extents, each a run of bytes within one blob. No extent crosses a
 * multiple of WINDOW, so all that concerns an offset is found by reading from its window's start.
 */
#pragma once

#include "fs/tree/inode.h"

#define WINDOW ((uint64_t)OBJECT_MAX)

enum {
    WINDOW_EXTENTS = 32, /* twice what 4 KiB pages can make; a window with more is rewritten */
    EXTENT_SIZE = 8,
};

struct extent {
    uint64_t start;
    uint32_t length;
    uint32_t skip; /* where the bytes begin in the blob */
    struct ref blob;
};

/* The extents of one window, in order, with references of its own. */
struct window {
    unsigned count;
    struct extent extents[WINDOW_EXTENTS];
};

#define AUTO_WINDOW AUTO(window_release)

static inline uint64_t window_start(uint64_t offset)
{
    return offset & ~(WINDOW - 1);
}

static inline uint64_t extent_end(const struct extent *extent)
{
    return extent->start + extent->length;
}

/* Borrows the item's link. */
int extent_decode(const struct item *item, struct extent *out);

/* Gives one of a file's extents a blob with its own bytes alone. Nothing else changes. */
int extent_tighten(struct tree *tree, file_id id, const struct extent *extent);

/* The part of an extent that lies between two offsets. It may be empty. */
struct extent extent_clip(const struct extent *extent, uint64_t from, uint64_t to);

/* Visits the extents that end after `from`, until `visit` returns something other than 0. */
int extent_scan(const struct tree *tree, file_id id, uint64_t from,
                int (*visit)(void *context, const struct extent *extent), void *context);

/* `out` must be empty. */
int window_load(const struct tree *tree, file_id id, uint64_t offset, struct window *out);
void window_release(struct window *window);

/* Equal windows hold equal bytes. Unequal ones may too. */
bool window_equal(const struct window *a, const struct window *b);

/* Finds the next file by number that has data, if it is near. Returns 1 then. */
int extent_next_owner(const struct tree *tree, file_id *id);

/* Reads the bytes between two offsets of the window, with zeroes for its holes. */
int window_read(struct pool *pool, const struct window *window, uint64_t from, uint64_t to,
                char *out);

/* These work within one window, inside the caller's transaction, and adjust `allocated`. */
int extent_punch(struct tree *tree, struct inode *inode, uint64_t from, uint64_t to);
int extent_place(struct tree *tree, struct inode *inode, const struct extent *extent);

/*
 * Writes into a blob that is still in memory and ours alone, if there is one at this offset, and
 * stores `inode`. Returns 1 if it did. This needs no transaction, which would share the blob.
 */
int extent_write_in_place(struct tree *tree, struct inode *inode, uint64_t offset,
                          const void *bytes, size_t length);
