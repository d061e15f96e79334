/*
 * The log: every record ever written, in numbered pack files. A position is a pack's number in the
 * high 32 bits and an offset in the low ones, so positions grow with time.
 */
#pragma once

#include "fs/store/record.h"

struct log;

struct location {
    uint64_t position;
    uint32_t size; /* header included */
};

typedef int log_visitor(void *context, const struct record *record, const void *payload,
                        struct location where);

/* Opens or makes packs/ below `directory`. log_recover() must come before any append. */
int log_open(int directory, struct log **out);
void log_close(struct log *log);

/* Visits each whole record from `position` on, and cuts off whatever follows the last of them. */
int log_recover(struct log *log, uint64_t position, log_visitor *visit, void *context);

/* Stamps and writes an encoded record. The caller makes one append at a time. */
int log_append(struct log *log, struct buf *record, struct location *out);

/* Reads and verifies a record. */
int log_read(struct log *log, struct location where, struct buf *out);

/* Makes all earlier appends durable. After one failure, this and every append give -EROFS. */
int log_sync(struct log *log);

/* Starts writing a backlog out, without waiting, so that the next sync is short. */
void log_write_behind(struct log *log);

uint64_t log_end(struct log *log);
