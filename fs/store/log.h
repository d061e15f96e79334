/*
 * The log: the store's records, in numbered pack files. A position is a pack's number in the high
 * 32 bits and an offset in the low ones, so positions grow with time and are never used twice.
 */
#pragma once

#include "fs/store/record.h"

struct log;

static inline uint32_t pack_of(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

static inline uint64_t pack_start(uint32_t pack)
{
    return (uint64_t)pack << 32;
}

typedef int log_visitor(void *context, const struct record *record, const void *payload,
                        struct location where);

/* Opens or makes packs/ below `directory`. log_recover() must come before any append. */
int log_open(int directory, size_t pack_target, struct log **out);
void log_close(struct log *log);

/*
 * Visits each whole record from `position` on, and cuts off a torn tail. This and log_salvage()
 * give -EPROTONOSUPPORT at a record of a later format.
 */
int log_recover(struct log *log, uint64_t position, log_visitor *visit, void *context);

/* Visits each whole record from `start` up to `end`, passing over whatever is damaged. */
int log_salvage(struct log *log, uint64_t start, uint64_t end, log_visitor *visit, void *context);

/* The caller makes one of these two calls at a time. The first stamps and writes a record. */
int log_append(struct log *log, struct buf *record, struct location *out);

/* Closes the last pack, unless it is empty, and gives the position at which the next begins. */
int log_roll(struct log *log, uint64_t *out);

/* Reads and verifies a record. */
int log_read(struct log *log, struct location where, struct buf *out);

/* Reads up to `size` bytes of finished appends, and verifies nothing. */
int log_peek(struct log *log, uint64_t position, size_t size, struct buf *out);

/* Makes all earlier appends durable. After one failure, this and every append return -EROFS. */
int log_sync(struct log *log);
bool log_lost_a_sync(const struct log *log);

/* Keeps the next sync short: starts writing a backlog out, and may wait for a sync in progress. */
void log_write_behind(struct log *log);

struct pack_size {
    uint32_t number;
    uint64_t bytes;
};

DEFINE_ARRAY(pack_sizes, struct pack_size);

/* Lists the packs in order. */
int log_list(struct log *log, struct pack_sizes *packs);
bool log_has(struct log *log, uint64_t position);

/* Deletes a pack other than the last. */
int log_remove(struct log *log, uint32_t pack);
