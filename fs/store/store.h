/*
 * The store holds immutable objects, and a catalog of keys and values that names some of them.
 *
 * Caveats:
 * - Nothing is durable before store_sync(), but all is visible at once.
 * - A crash keeps a prefix of what was written, so put objects before the batch that names them.
 * - -EBADMSG means damage. No call ever gives bytes that failed their checksum.
 * - One process opens a store at a time; the caller sees to that. Every call is thread-safe.
 */
#pragma once

#include "fs/store/batch.h"
#include "fs/store/object.h"

#include <sys/statvfs.h>
#include <sys/types.h>

struct store;

/* Opens the store in an existing directory, making or recovering it as needed. */
int store_open(const char *path, struct store **out, struct error *error);
void store_close(struct store *store);

/* Stores an object of up to OBJECT_MAX bytes, unless a good copy is there already. */
int store_put(struct store *store, enum object_type type, const void *bytes, size_t length,
              struct hash *name);

/* Returns the object's length. One that is missing or exceeds `capacity` counts as damage. */
ssize_t store_get(struct store *store, enum object_type type, const struct hash *name, void *out,
                  size_t capacity);

/*
 * The same, and faster for one small object after another. It may read any whole copy, so success
 * does not show that the store keeps the object.
 */
ssize_t store_read(struct store *store, enum object_type type, const struct hash *name, void *out,
                   size_t capacity);

int store_apply(struct store *store, const struct buf *batch);

/* Appends a key's value to `value`, or returns -ENOENT. */
int store_lookup(struct store *store, const char *key, struct buf *value);

/*
 * Visits the entries whose keys start with `prefix`, in order, as they were at one instant, until
 * `visit` gives something other than 0. No lock is held meanwhile.
 */
int store_scan(struct store *store, const char *prefix,
               int (*visit)(void *context, const struct change *entry), void *context);

int store_sync(struct store *store);

/* Brings the index up to date now. The store also does this by itself. */
int store_checkpoint(struct store *store);

/* Returns the descriptor of a new file without a name, on the disk that holds the store. */
int store_scratch_file(struct store *store);

/* Describes the filesystem that holds the store. */
int store_statvfs(struct store *store, struct statvfs *out);
