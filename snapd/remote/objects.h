/* The objects that some trees need, in the order of a breadth-first walk. */
#pragma once

#include "fs/tree/reach.h"

struct object {
    struct table_link link;
    struct object_ref ref;
    bool present;          /* in this store, and sound; only a pull looks */
    uint32_t pack;         /* one more than the number of a remote's pack that has it, or 0 */
    uint32_t offset, size; /* of its record there */
};

/* Start with all zeroes. */
struct objects {
    struct table by_name;
    ARRAY(struct object *) list;
    uint64_t seed; /* so that chosen names cannot crowd one bucket */
};

void objects_release(struct objects *objects);

static inline size_t objects_count(const struct objects *objects)
{
    return objects->list.count;
}

static inline struct object *objects_at(const struct objects *objects, size_t index)
{
    return objects->list.items[index];
}

static inline enum object_type object_type_of(const struct object *object)
{
    return object->ref.level == LEVEL_DATA ? OBJECT_DATA : OBJECT_NODE;
}

struct object *objects_find(const struct objects *objects, const struct hash *name);

int objects_add_roots(struct objects *objects, const struct object_refs *roots);

/* Adds what an object links to, which must be in the store if it is a node. */
int objects_expand(struct objects *objects, struct pool *pool, size_t index);
