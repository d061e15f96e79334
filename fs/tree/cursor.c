#include "fs/tree/btree.h"
#include "fs/tree/cache.h"
#include "fs/tree/recent_leaves.h"

void cursor_release(struct cursor *cursor)
{
    while (cursor->depth)
        node_release(cursor->path[--cursor->depth].node);
}

/*
 * Were a node allowed outside its bounds, a few could stand for more items than any walk can visit.
 */
static bool is_within_bounds(const struct cursor *cursor, const struct node *child)
{
    const struct cursor_step *step = &cursor->path[cursor->depth - 1];
    struct item bound, edge;
    if (child->count == 0)
        return true;
    node_item(step->node, step->index, &bound);
    node_item(child, 0, &edge);
    if (item_compare(&edge, &bound) < 0)
        return false;
    while (step > cursor->path && step->index + 1 >= step->node->count)
        step--;
    if (step->index + 1 >= step->node->count)
        return true;
    node_item(step->node, step->index + 1, &bound);
    node_item(child, child->count - 1U, &edge);
    return item_compare(&edge, &bound) < 0;
}

int cursor_descend(struct cursor *cursor)
{
    const struct cursor_step *top = &cursor->path[cursor->depth - 1];
    AUTO_NODE struct node *child = NULL;
    TRY(node_load_child(top->node, top->index, &child));
    if (!is_within_bounds(cursor, child))
        return -EBADMSG;
    cursor->path[cursor->depth++] = (struct cursor_step){STEAL(child), 0};
    return 0;
}

int cursor_ascend(struct cursor *cursor)
{
    while (cursor->depth) {
        struct cursor_step *top = &cursor->path[cursor->depth - 1];
        if (top->index < top->node->count) {
            node_item(top->node, top->index, &cursor->item);
            return top->node->level;
        }
        node_release(top->node);
        if (--cursor->depth)
            top[-1].index++;
    }
    return -1;
}

/* Moves on to the first item at or after the cursor's position. */
static int cursor_land(struct cursor *cursor)
{
    for (int level; (level = cursor_ascend(cursor)) >= 0;) {
        /* An interior item bounds its child from below, so the range can end without a read. */
        const struct item *item = &cursor->item;
        if (key_compare(item->key, min_u64(item->key_length, cursor->prefix_length),
                        cursor->start->bytes, cursor->prefix_length) > 0)
            return 0;
        if (level == 0)
            return 1;
        TRY(cursor_descend(cursor));
    }
    return 0;
}

static int descend_to_start(struct cursor *cursor, const struct btree *tree)
{
    struct leaf_span span;
    leaf_span_begin(&span);
    struct cursor_step *top = cursor->path;
    TRY(node_load(tree->pool, &tree->root, ANY_LEVEL, &top->node));
    for (cursor->depth = 1; top->node->level; top++) {
        top->index = node_child_for(top->node, cursor->start->bytes, cursor->start->length);
        if (!tree->root.part)
            leaf_span_narrow(&span, top->node, top->index);
        TRY(cursor_descend(cursor));
    }
    recent_leaves_add(tree, &span);
    return 0;
}

int cursor_seek(struct cursor *cursor, const struct btree *tree, const struct key *start,
                size_t prefix_length)
{
    cursor_release(cursor);
    cursor->start = start;
    cursor->prefix_length = prefix_length;
    if (ref_is_null(&tree->root))
        return 0;
    if (TRY(recent_leaves_find(tree, start, prefix_length, &cursor->path[0].node)))
        cursor->depth = 1;
    else
        TRY(descend_to_start(cursor, tree));
    struct cursor_step *top = &cursor->path[cursor->depth - 1];
    bool exact;
    top->index = node_search(top->node, start->bytes, start->length, &exact);
    return cursor_land(cursor);
}

int cursor_next(struct cursor *cursor)
{
    if (cursor->depth)
        cursor->path[cursor->depth - 1].index++;
    return cursor_land(cursor);
}
