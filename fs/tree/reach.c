#include "fs/tree/reach.h"

#include "fs/store/upkeep.h"
#include "fs/tree/inode.h"
#include "fs/tree/keys.h"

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
    TRY(node_read(pool, &node->name, &loaded));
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
    return r == -ENOENT && object->level != LEVEL_DATA ? -EBADMSG : r;
}

struct walk {
    struct pool *pool;
    int (*enter)(void *context, struct location where);
    void *context;
};

static int walk_link(void *context, const struct item *item, const struct object_ref *link)
{
    (void)item;
    const struct walk *walk = context;
    struct location where;
    if (!link)
        return 0;
    int r = locate(walk->pool, link, &where);
    if (r == -ENOENT)
        where = (struct location){0};
    else
        TRY(r);
    int below = walk->enter(walk->context, where);
    TRY(below);
    return below && link->level != LEVEL_DATA ? reach_items(walk->pool, link, walk_link, context)
                                              : 0;
}

int reach_walk(struct pool *pool, const struct object_ref *root,
               int (*enter)(void *context, struct location where), void *context)
{
    return walk_link(&(struct walk){pool, enter, context}, NULL, root);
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
