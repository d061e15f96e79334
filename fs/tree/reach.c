#include "fs/tree/reach.h"

#include "fs/store/upkeep.h"
#include "fs/tree/inode.h"
#include "fs/tree/keys.h"

enum {
    DATA_BATCH = 65536
};

static int add_root(const struct hash *name, int level, struct object_refs *roots)
{
    return hash_is_null(name) ? 0 : ARRAY_PUSH(roots, (struct object_ref){*name, level});
}

int reach_state_roots(const struct tree_state *state, struct object_refs *roots)
{
    for (int area = 0; area < AREA_COUNT; area++)
        TRY(add_root(&state->roots[area], LEVEL_ROOT, roots));
    return 0;
}

/* Goes through what is in memory, down to what has a name. */
static int add_roots_below(const struct ref *ref, int level, struct object_refs *roots)
{
    if (!ref->part || ref->part->sealed)
        return add_root(ref->part ? &ref->part->name : &ref->name, level, roots);
    const struct node *node = level == LEVEL_DATA ? NULL : (const struct node *)ref->part;
    for (unsigned i = 0; node && i < node->count; i++) {
        struct item item;
        node_item(node, i, &item);
        TRY(add_roots_below(&item.ref, node->level - 1, roots));
    }
    return 0;
}

int reach_tree_roots(const struct tree *tree, struct object_refs *roots)
{
    for (int area = 0; area < AREA_SLOTS; area++)
        TRY(add_roots_below(&tree->areas[area].root, LEVEL_ROOT, roots));
    return 0;
}

int reach_items(struct pool *pool, const struct object_ref *node, reach_visitor *visit,
                void *context)
{
    AUTO_NODE struct node *loaded = NULL;
    TRY(node_read(pool, store_get, &node->name, &loaded));
    if (node->level != LEVEL_ROOT && node->level != loaded->level)
        return -EBADMSG;
    for (unsigned i = 0; i < loaded->count; i++) {
        struct item item;
        node_item(loaded, i, &item);
        TRY(visit(context, &item,
                  item.linked ? &(struct object_ref){item.ref.name, loaded->level - 1} : NULL));
    }
    return 0;
}

static int locate(struct pool *pool, const struct object_ref *object, struct location *out)
{
    int r = store_locate(pool->store, &object->name, out);
    return r == -ENOENT ? -EBADMSG : r;
}

/* Data is located in batches, in the order of its names, which is that of the index's pages. */
struct walk {
    struct pool *pool;
    int (*enter)(void *context, struct location where);
    void *context;
    ARRAY(struct hash) data;
};

static int compare_names(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct hash));
}

static int enter_data(struct walk *walk)
{
    ARRAY_SORT(&walk->data, compare_names);
    ARRAY_EACH (name, &walk->data) {
        struct location where;
        int r = store_locate(walk->pool->store, name, &where);
        TRY(r == -ENOENT ? walk->enter(walk->context, (struct location){0})
            : r < 0      ? r
                         : walk->enter(walk->context, where));
    }
    walk->data.count = 0;
    return 0;
}

static int walk_link(void *context, const struct item *item, const struct object_ref *link)
{
    (void)item;
    struct walk *walk = context;
    struct location where;
    if (!link)
        return 0;
    if (link->level == LEVEL_DATA) {
        TRY(ARRAY_PUSH(&walk->data, link->name));
        return walk->data.count < DATA_BATCH ? 0 : enter_data(walk);
    }
    TRY(locate(walk->pool, link, &where));
    int below = TRY(walk->enter(walk->context, where));
    return below ? reach_items(walk->pool, link, walk_link, walk) : 0;
}

int reach_walk(struct pool *pool, const struct object_ref *root,
               int (*enter)(void *context, struct location where), void *context)
{
    struct walk walk = {pool, enter, context, {0}};
    int r = walk_link(&walk, NULL, root) ?: enter_data(&walk);
    ARRAY_FREE(&walk.data);
    return r;
}

struct sizing {
    struct pool *pool;
    struct map *known; /* by position: one more than the size below that node */
    uint64_t total;
};

static int size_item(void *context, const struct item *item, const struct object_ref *link)
{
    struct sizing *sizing = context;
    if (link)
        return link->level == LEVEL_DATA
                   ? 0
                   : reach_logical_size(sizing->pool, link, sizing->known, &sizing->total);
    if (item->key_length != PREFIX_KIND || item->key[PREFIX_NUMBER] != ITEM_INODE ||
        item->value_length != INODE_SIZE)
        return 0;
    struct inode inode;
    inode_decode(sizing->pool, 0, item->value, &inode);
    sizing->total += S_ISDIR(inode.mode) ? 0 : inode.size;
    return 0;
}

int reach_logical_size(struct pool *pool, const struct object_ref *root, struct map *known,
                       uint64_t *total)
{
    struct location where;
    TRY(locate(pool, root, &where));
    if (!map_get(known, where.position)) {
        struct sizing below = {pool, known, 0};
        TRY(reach_items(pool, root, size_item, &below));
        TRY(map_set(known, where.position, below.total + 1));
    }
    *total += map_get(known, where.position) - 1;
    return 0;
}
