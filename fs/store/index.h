/* The LMDB file: where each object lies, and the catalog, as of one position in the log. */
#pragma once

#include "fs/store/delta.h"

struct index;

int index_open(const char *path, struct index **out);
void index_close(struct index *index);

/* The position up to which the index covers the log. */
int index_position(struct index *index, uint64_t *out);

/* These give -ENOENT for what is not there. */
int index_find_object(struct index *index, const struct hash *name, struct location *out);
int index_find_entry(struct index *index, const char *key, struct buf *value);

/* Adds each entry whose key starts with `prefix` to a batch, in order. */
int index_scan(struct index *index, const char *prefix, struct buf *batch);

/* Takes a delta in, durably, in one transaction. One call at a time. */
int index_absorb(struct index *index, const struct delta *delta);
