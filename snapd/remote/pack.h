/* A remote's packs of objects. Each has an index, and both are named by the hash of that. */
#pragma once

#include "client/proto/schema.h"
#include "snapd/remote/objects.h"
#include "snapd/remote/remote.h"

/* Large enough that requests cost little, and small enough to hold several, and to send again. */
#define PACK_TARGET (16 * MIB)

#define PACK_SUFFIX ".pack"
#define INDEX_SUFFIX ".index"

struct phrase pack_key(const struct hash *id, const char *suffix);

extern const struct field_type hash_type; /* for a struct hash */

/* Appends a stored object to a pack and to its index. */
int pack_add(struct store *store, const struct object *object, struct buf *pack, struct buf *index);

/* Stores an object from its record in a pack. Returns -EBADMSG if that holds something else. */
int pack_extract(struct store *store, const struct object *object, const char *record);

/* Returns -EBADMSG, with no message, if it is missing or damaged. */
int index_fetch(struct remote *remote, const struct hash *id, struct buf *out, struct error *error);

/* Caches it in the store, if the remote is reached over a network. */
void index_cache_put(const struct remote *remote, const struct hash *id, const struct buf *index);

/* Deletes the cached indexes that were fetched long ago. */
void index_cache_trim(const struct daemon *daemon);

/* The size of an index's pack. */
uint64_t index_extent(const struct buf *index);

/* Places the unplaced objects that pack `number` has in that pack, and returns how many. */
size_t index_place(const struct buf *index, size_t number, const struct objects *objects);
