/*
 * Small objects are mostly read in about the order in which they were written, while their names
 * send each lookup to another page of the index. So the places of the records that follow one are
 * kept as hints. A hint may be wrong, or lead to a copy that the index has given up: the reader
 * verifies the record, and concludes nothing about what the store keeps.
 */
#pragma once

#include "fs/store/log.h"

#include <stdatomic.h>

enum {
    NEIGHBOR_SLOTS = 16384
};

/* All zeroes is empty. Any thread may use it with no lock. */
struct neighbors {
    struct neighbor {
        _Atomic uint64_t position;
        _Atomic uint32_t size, tag;
    } slots[NEIGHBOR_SLOTS];
};

bool neighbors_find(struct neighbors *neighbors, const struct hash *name, struct location *out);

/* Notes a record that has been verified, and those after it. Overwrites `scratch`. */
void neighbors_note(struct neighbors *neighbors, struct log *log, struct location first,
                    struct buf *scratch);
