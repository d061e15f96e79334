/*
 * Copies of the catalog, which stand in for the batches of removed packs when the index is lost.
 * A copy is held in a `struct buf`, in the form of the file `catalog`.
 */
#pragma once

#include "fs/store/internal.h"

/* A copy is a checksum of the rest, the position that it covers, and from here on a batch. */
enum {
    CATALOG_COPY_HEADER = 16
};

int catalog_copy_of_index(struct index *index, struct buf *out);
uint64_t catalog_copy_position(const struct buf *copy);

/*
 * During a collection, keeps a copy that covers every pack that may go: in a file, and in the log.
 */
int catalog_copy_save(struct store *store);

/*
 * Gives the latest copy that was kept, or an empty one if no pack was ever removed. Gives -ENODATA
 * if batches that would have to follow it were in a pack that is gone.
 */
int catalog_copy_find(struct store *store, struct buf *out);

/* Returns 1 if a pack is gone that may have had batches from `position` on. */
int catalog_copy_is_needed(struct store *store, uint64_t position);
