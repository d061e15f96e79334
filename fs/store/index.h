/* The LMDB file: where each object lies, and the catalog, as of one position in the log. */
#pragma once

#include "fs/store/delta.h"

struct index;

/* Returns -ENOENT unless the file exists or is to be made, and -EBADMSG if it is not whole. */
int index_open(const char *path, bool create, struct index **out);
void index_close(struct index *index);

/* Swaps the files behind two indexes, of which the first may be in use. */
void index_exchange(struct index *used, struct index *other);

/* The position up to which the index covers the log. */
uint64_t index_position(struct index *index);

void index_free_memory(struct index *index);

/* These return -ENOENT for what is not there. */
int index_find_object(struct index *index, const struct hash *name, struct location *out);
int index_find_entry(struct index *index, const char *key, struct buf *value);

/* Whether it has outgrown the pages that may stay mapped, so that most lookups fault. */
bool index_is_large(const struct index *index);

/*
 * Adds each entry whose key starts with `prefix` to a batch, unless that is NULL, in order. With an
 * empty prefix, an entry that is missing, or that a search would miss, counts as damage too.
 */
int index_scan(struct index *index, const char *prefix, struct buf *batch);

int index_each_object(struct index *index,
                      int (*visit)(void *context, const struct hash *name, struct location where),
                      void *context);

/* Takes a delta in, durably; its entries and position all at once. One call at a time. */
int index_absorb(struct index *index, const struct delta *delta);
int index_absorb_objects(struct index *index, const struct delta *delta);
