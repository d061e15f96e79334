/*
 * An interior item holds the lowest key that its child may contain, and the first item of an
 * interior node repeats the node's own bound. Nodes are only ever merged into their left sibling,
 * so a first item is never removed and that stays true.
 *
 * A change walks down from the root and makes each node mutable, copying it if it is shared or
 * stored. A put also splits, on the way down, each node that might overflow. So all that can fail
 * happens before the leaf is touched, and leaves a tree with the same items. Merging after a delete
 * is optional: if a sibling cannot be read, a small or empty leaf stays.
 */
#include "fs/tree/btree.h"

#include "fs/tree/cache.h"
#include "fs/tree/recent_leaves.h"

void btree_clone(const struct btree *tree, struct btree *out)
{
    *out = *tree;
    part_hold(out->root.part);
}

void btree_release(struct btree *tree)
{
    ref_release(&tree->root);
}

static unsigned child_index(const struct node *node, const struct key *key)
{
    return node_child_for(node, key->bytes, key->length);
}

static int find_leaf(const struct btree *tree, const struct key *key, struct node **out)
{
    if (TRY(recent_leaves_find(tree, key, key->length, out)))
        return 0;
    struct leaf_span span;
    leaf_span_begin(&span);
    AUTO_NODE struct node *node = NULL;
    TRY(node_load(tree->pool, &tree->root, ANY_LEVEL, &node));
    while (node->level) {
        AUTO_NODE struct node *parent = STEAL(node);
        unsigned index = child_index(parent, key);
        if (!tree->root.part)
            leaf_span_narrow(&span, parent, index);
        TRY(node_load_child(parent, index, &node));
    }
    recent_leaves_add(tree, &span);
    *out = STEAL(node);
    return 0;
}

int btree_get(const struct btree *tree, const struct key *key, void *value, size_t length)
{
    if (ref_is_null(&tree->root))
        return -ENOENT;
    AUTO_NODE struct node *node = NULL;
    TRY(find_leaf(tree, key, &node));
    bool exact;
    unsigned index = node_search(node, key->bytes, key->length, &exact);
    if (!exact)
        return -ENOENT;
    struct item item;
    node_item(node, index, &item);
    if (item.value_length != length)
        return -EBADMSG;
    memcpy(value, item.value, length);
    return 0;
}

static int copy_target(struct btree *tree, const struct ref *ref, int level, struct node **out)
{
    AUTO_NODE struct node *node = NULL;
    TRY(node_load(tree->pool, ref, level, &node));
    if (node->part.sealed)
        tree->dirtied += sizeof(*node);
    *out = node_copy(node);
    return *out ? 0 : -ENOMEM;
}

static void set_root(struct btree *tree, struct ref ref)
{
    part_hold(ref.part);
    part_release(tree->root.part);
    tree->root = ref;
}

/* The nodes that own_root() and own_child() give are mutable, and borrowed from the tree. */
static int own_root(struct btree *tree, struct node **out)
{
    if (!part_is_mutable(tree->root.part)) {
        struct node *root;
        if (!ref_is_null(&tree->root))
            TRY(copy_target(tree, &tree->root, ANY_LEVEL, &root));
        else if (!(root = node_new(tree->pool, 0)))
            return -ENOMEM;
        ref_release(&tree->root);
        tree->root.part = &root->part;
    }
    *out = (struct node *)tree->root.part;
    return 0;
}

static int own_child(struct btree *tree, struct node *parent, unsigned index, struct node **out)
{
    if (!part_is_mutable(parent->links[index])) {
        struct item item;
        node_item(parent, index, &item);
        AUTO_NODE struct node *child = NULL;
        TRY(copy_target(tree, &item.ref, parent->level - 1, &child));
        node_relink(parent, index, &(struct ref){.part = &child->part});
    }
    *out = (struct node *)parent->links[index];
    return 0;
}

static void link_child(struct node *parent, unsigned index, const uint8_t *key, size_t length,
                       struct node *child)
{
    node_insert(
        parent, index,
        &(struct item){.key = key, .key_length = length, .linked = true, .ref.part = &child->part});
}

_Static_assert(NODE_SIZE / 2 + 2 * ITEM_MAX <= NODE_SIZE, "half a node has room for any item");

/*
 * Keys mostly arrive in rising order, so a node that grows at its end is left nearly full. Either
 * way, the half that `key` goes to has room for ITEM_MAX more bytes.
 */
static unsigned split_point(const struct node *node, const struct key *key)
{
    bool exact;
    bool at_end = node_search(node, key->bytes, key->length, &exact) == node->count;
    size_t keep = at_end ? node_used(node) * 7 / 8 : node_used(node) / 2;
    unsigned index = 1;
    while (index + 1U < node->count && node->offsets[index] < keep)
        index++;
    return index;
}

static int split_child(struct btree *tree, struct node *parent, unsigned index,
                       const struct key *key)
{
    struct node *left = (struct node *)parent->links[index];
    AUTO_NODE struct node *right = node_new(tree->pool, left->level);
    if (!right)
        return -ENOMEM;
    unsigned point = split_point(left, key);
    node_append(right, left, point);
    node_truncate(left, point);
    struct item first;
    node_item(right, 0, &first);
    link_child(parent, index + 1, first.key, first.key_length, right);
    tree->dirtied += sizeof(*right);
    return 0;
}

static bool is_full(const struct node *node, size_t item_bytes)
{
    return !node_has_room(node, node->level ? ITEM_HEADER + KEY_MAX + HASH_SIZE : item_bytes, 1);
}

static int raise_root(struct btree *tree, struct node **root)
{
    if ((*root)->level == NODE_MAX_LEVEL)
        return -ENOSPC;
    struct node *above = node_new(tree->pool, (*root)->level + 1U);
    if (!above)
        return -ENOMEM;
    link_child(above, 0, (const uint8_t *)"", 0, *root);
    ref_release(&tree->root);
    tree->root.part = &above->part;
    *root = above;
    return 0;
}

/* Returns the mutable leaf for `key`, with room for `item_bytes` more. */
static int make_room(struct btree *tree, const struct key *key, size_t item_bytes,
                     struct node **out)
{
    struct node *node;
    TRY(own_root(tree, &node));
    if (is_full(node, item_bytes))
        TRY(raise_root(tree, &node));
    while (node->level) {
        unsigned index = child_index(node, key);
        struct node *child;
        TRY(own_child(tree, node, index, &child));
        if (is_full(child, item_bytes)) {
            TRY(split_child(tree, node, index, key));
            child = (struct node *)node->links[child_index(node, key)];
        }
        node = child;
    }
    *out = node;
    return 0;
}

int btree_put(struct btree *tree, const struct key *key, const void *value, size_t length,
              const struct ref *link)
{
    if (length > VALUE_MAX)
        return -E2BIG;
    struct item item = {key->bytes, value,        key->length,
                        length,     link != NULL, link ? *link : (struct ref){0}};
    struct node *leaf;
    TRY(make_room(tree, key, item_size(&item), &leaf));
    bool exact;
    unsigned index = node_search(leaf, key->bytes, key->length, &exact);
    node_insert(leaf, index, &item);
    if (exact)
        node_remove(leaf, index + 1);
    return 0;
}

/* Makes the path to an item mutable, and gives its depth. */
static int own_path(struct btree *tree, const struct key *key, struct cursor_step *path)
{
    if (ref_is_null(&tree->root))
        return -ENOENT;
    struct node *node;
    TRY(own_root(tree, &node));
    int depth = 0;
    for (; node->level; depth++) {
        path[depth] = (struct cursor_step){node, child_index(node, key)};
        TRY(own_child(tree, node, path[depth].index, &node));
    }
    bool exact;
    path[depth] = (struct cursor_step){node, node_search(node, key->bytes, key->length, &exact)};
    return exact ? depth : -ENOENT;
}

int btree_claim(struct btree *tree, const struct key *key, uint8_t **value, struct part **link)
{
    struct cursor_step path[NODE_MAX_LEVEL + 1];
    int depth = own_path(tree, key, path);
    TRY(depth);
    struct item item;
    node_item(path[depth].node, path[depth].index, &item);
    *value = (uint8_t *)item.value;
    *link = item.ref.part;
    return 0;
}

/* Moves child `index + 1` into child `index`, if it fits. */
static bool merge_children(struct btree *tree, struct node *parent, unsigned index)
{
    AUTO_NODE struct node *left = NULL, *right = NULL;
    if (node_load_child(parent, index, &left) < 0 || node_load_child(parent, index + 1, &right) < 0)
        return false;
    if (!node_has_room(left, node_used(right) - right->offsets[0], right->count))
        return false;
    node_release(STEAL(left));
    struct node *merged;
    if (own_child(tree, parent, index, &merged) < 0)
        return false;
    node_append(merged, right, 0);
    node_remove(parent, index + 1);
    return true;
}

static bool merge_if_small(struct btree *tree, const struct node *child, struct cursor_step above)
{
    if (node_used(child) >= NODE_SIZE / 4)
        return false;
    return (above.index > 0 && merge_children(tree, above.node, above.index - 1)) ||
           (above.index + 1 < above.node->count && merge_children(tree, above.node, above.index));
}

static void lower_root(struct btree *tree)
{
    for (struct node *root;
         (root = (struct node *)tree->root.part) && root->count <= (root->level ? 1 : 0);) {
        struct item only = {0};
        if (root->level)
            node_item(root, 0, &only);
        set_root(tree, only.ref);
    }
}

int btree_delete(struct btree *tree, const struct key *key)
{
    struct cursor_step path[NODE_MAX_LEVEL + 1];
    int depth = own_path(tree, key, path);
    TRY(depth);
    node_remove(path[depth].node, path[depth].index);
    for (; depth > 0; depth--)
        if (!merge_if_small(tree, path[depth].node, path[depth - 1]) &&
            path[depth - 1].node->count > 1)
            break;
    lower_root(tree);
    return 0;
}

static void settle_below(struct btree *tree, struct node *node)
{
    for (unsigned i = 0; i < node->count; i++) {
        struct part *link = node->links[i];
        struct node *child;
        if (link && link->sealed)
            node_relink(node, i, &(struct ref){.name = link->name});
        else if (link && node->level && own_child(tree, node, i, &child) == 0)
            settle_below(tree, child);
    }
}

void btree_settle(struct btree *tree)
{
    struct part *part = tree->root.part;
    struct node *root;
    if (part && part->sealed)
        set_root(tree, (struct ref){.name = part->name});
    else if (part && own_root(tree, &root) == 0)
        settle_below(tree, root);
}
