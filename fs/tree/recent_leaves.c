#include "fs/tree/recent_leaves.h"

#include "fs/tree/cache.h"

enum {
    SLOTS = 12 /* a merge reads entries and inodes of three trees */
};

static _Thread_local struct {
    struct hash roots[SLOTS];
    struct leaf_span spans[SLOTS];
    unsigned turn;
} recent;

static void set_key(struct key *key, const uint8_t *bytes, size_t length)
{
    memcpy(key->bytes, bytes, length);
    key->length = length;
}

static int compare_item(const struct item *item, const struct key *key)
{
    return key_compare(item->key, item->key_length, key->bytes, key->length);
}

/* A tree from another machine may have bounds that are wider than those above them. */
void leaf_span_narrow(struct leaf_span *span, const struct node *node, unsigned index)
{
    struct item item;
    node_item(node, index, &item);
    span->leaf = item.ref.name;
    if (index > 0 && compare_item(&item, &span->low) > 0)
        set_key(&span->low, item.key, item.key_length);
    if (index + 1 == node->count)
        return;
    node_item(node, index + 1, &item);
    if (!span->high.length || compare_item(&item, &span->high) < 0)
        set_key(&span->high, item.key, item.key_length);
}

void recent_leaves_add(const struct btree *tree, const struct leaf_span *span)
{
    if (tree->root.part || (!span->low.length && !span->high.length))
        return;
    unsigned slot = recent.turn++ % SLOTS;
    recent.roots[slot] = tree->root.name;
    recent.spans[slot].leaf = span->leaf;
    set_key(&recent.spans[slot].low, span->low.bytes, span->low.length);
    set_key(&recent.spans[slot].high, span->high.bytes, span->high.length);
}

static bool covers(const struct leaf_span *span, const struct key *start, size_t prefix_length)
{
    const struct key *low = &span->low, *high = &span->high;
    return key_compare(low->bytes, low->length, start->bytes, start->length) <= 0 &&
           (!high->length || key_compare(high->bytes, min_u64(high->length, prefix_length),
                                         start->bytes, prefix_length) > 0);
}

int recent_leaves_find(const struct btree *tree, const struct key *start, size_t prefix_length,
                       struct node **out)
{
    for (unsigned i = 0; i < SLOTS && !tree->root.part; i++)
        if (hash_equal(&recent.roots[i], &tree->root.name) &&
            covers(&recent.spans[i], start, prefix_length))
            return node_load(tree->pool, &(struct ref){.name = recent.spans[i].leaf}, 0, out) ?: 1;
    return 0;
}
