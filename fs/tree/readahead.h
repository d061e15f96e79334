/*
 * A program that reads a whole tree mostly meets its files in the order of their numbers. So the
 * start of the next one can be decompressed while it is busy with this one.
 *
 * The prefetched content is identified by its objects' hashes, so it is never out of date.
 */
#pragma once

#include "fs/tree/extent.h"

/* Starts with `last` and `length` at 0, and owns nothing. */
struct readahead {
    file_id last;         /* the latest file that was read */
    struct window window; /* of stored objects alone */
    uint64_t length;
    char bytes[WINDOW];
};

/* Returns the whole content of a file that was prefetched, or NULL. */
const char *readahead_find(const struct readahead *readahead, const struct tree *tree, file_id id,
                           size_t *length);

/* Call it when the start of a file has been read. It may prefetch the next file. */
void readahead_advance(struct readahead *readahead, const struct tree *tree, file_id id);
