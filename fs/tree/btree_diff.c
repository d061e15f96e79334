/*
 * Each side is read as a sequence of subtrees and items. Equal subtrees at the heads of both are
 * dropped unread; otherwise the taller head is opened. After a difference the sides fall back into
 * step within one path of nodes, so the cost is that of the paths that changed.
 */
#include "fs/tree/btree.h"
#include "fs/tree/cache.h"

enum {
    AT_END = -1,
    AT_ITEM = 0
};

static void drop_head(struct cursor *side)
{
    side->path[side->depth - 1].index++;
}

static int open_root(struct cursor *side, const struct btree *tree)
{
    if (ref_is_null(&tree->root))
        return 0;
    TRY(node_load(tree->pool, &tree->root, ANY_LEVEL, &side->path[0].node));
    side->depth = 1;
    return 0;
}

static bool same_content(const struct item *a, const struct item *b)
{
    return a->value_length == b->value_length && memcmp(a->value, b->value, a->value_length) == 0 &&
           ref_equal(&a->ref, &b->ref);
}

/* A side that has ended is NULL. */
static int compare_items(struct cursor *old, struct cursor *new, btree_difference *visit,
                         void *context)
{
    int order = !new ? -1 : !old ? 1 : item_compare(&old->item, &new->item);
    if (order <= 0)
        drop_head(old);
    if (order >= 0)
        drop_head(new);
    if (order == 0 && same_content(&old->item, &new->item))
        return 0;
    return visit(context, order <= 0 ? &old->item : NULL, order >= 0 ? &new->item : NULL);
}

int btree_diff(const struct btree *old, const struct btree *new, btree_difference *visit,
               void *context)
{
    if (ref_equal(&old->root, &new->root))
        return 0;
    AUTO_CURSOR struct cursor a = {0}, b = {0};
    TRY(open_root(&a, old));
    TRY(open_root(&b, new));
    for (;;) {
        int a_height = cursor_ascend(&a), b_height = cursor_ascend(&b);
        if (a_height == AT_END && b_height == AT_END)
            return 0;
        if (a_height <= AT_ITEM && b_height <= AT_ITEM) {
            TRY(compare_items(a_height == AT_END ? NULL : &a, b_height == AT_END ? NULL : &b, visit,
                              context));
        } else if (a_height == b_height && ref_equal(&a.item.ref, &b.item.ref)) {
            drop_head(&a);
            drop_head(&b);
        } else {
            TRY(cursor_descend(a_height >= b_height ? &a : &b));
        }
    }
}
