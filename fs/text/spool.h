/* Bytes that are only added to. The latest are in memory, and the rest in a file beside the store.
 */
#pragma once

#include "fs/store/store.h"

struct spool {
    struct store *store;
    int fd; /* -1 until it is needed */
    uint64_t written;
    struct buf latest;
};

#define AUTO_SPOOL AUTO(spool_release)

static inline struct spool spool_new(struct store *store)
{
    return (struct spool){.store = store, .fd = -1};
}

static inline uint64_t spool_size(const struct spool *spool)
{
    return spool->written + spool->latest.length;
}

void spool_release(struct spool *spool);
int spool_add(struct spool *spool, const void *bytes, size_t length);

/* Reads bytes that were added, and gives their count. */
ssize_t spool_read(const struct spool *spool, uint64_t offset, void *out, size_t length);
