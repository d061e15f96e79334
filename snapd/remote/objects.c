#include "snapd/remote/objects.h"

#include "fs/base/random.h"

#include <xxhash.h>

void objects_release(struct objects *objects)
{
    table_clear(&objects->by_name, free);
    ARRAY_FREE(&objects->list);
}

static uint64_t hash_of(const struct objects *objects, const struct hash *name)
{
    return XXH3_64bits_withSeed(name, sizeof(*name), objects->seed);
}

struct object *objects_find(const struct objects *objects, const struct hash *name)
{
    TABLE_MATCHES (link, &objects->by_name, hash_of(objects, name))
        if (hash_equal(&((struct object *)link)->ref.name, name))
            return (struct object *)link;
    return NULL;
}

/*
 * An object must not be both data and a node: a collection that saw it as data first would free its
 * children.
 */
static int add(void *context, const struct item *item, const struct object_ref *ref)
{
    (void)item;
    struct objects *objects = context;
    if (!ref)
        return 0;
    const struct object *known = objects_find(objects, &ref->name);
    if (known)
        return (known->ref.level == LEVEL_DATA) == (ref->level == LEVEL_DATA) ? 0 : -EBADMSG;
    AUTO_FREE struct object *object = calloc(1, sizeof(*object));
    TRY(object ? ARRAY_PUSH(&objects->list, object) : -ENOMEM);
    object->ref = *ref;
    table_insert(&objects->by_name, &STEAL(object)->link, hash_of(objects, &ref->name));
    return 0;
}

int objects_add_roots(struct objects *objects, const struct object_refs *roots)
{
    objects->seed = objects->seed ?: random_u64() | 1;
    ARRAY_EACH (root, roots)
        TRY(add(objects, NULL, root));
    return 0;
}

int objects_expand(struct objects *objects, struct pool *pool, size_t index)
{
    const struct object_ref *ref = &objects_at(objects, index)->ref;
    return ref->level == LEVEL_DATA ? 0 : reach_items(pool, ref, add, objects);
}
