/*
 * The leaves of stored trees that the calling thread has reached last, with the keys that lead to
 * each. One lookup is mostly near another, and then needs no descent. Only names are kept, and a
 * root's name stands for the whole tree, so nothing here is ever out of date.
 */
#pragma once

#include "fs/tree/btree.h"

/* The keys from `low` up to, but without, `high`. An empty `high` sets no limit. */
struct leaf_span {
    struct key low, high;
    struct hash leaf;
};

static inline void leaf_span_begin(struct leaf_span *span)
{
    span->low.length = span->high.length = 0;
}

/* Called for each step of a descent. */
void leaf_span_narrow(struct leaf_span *span, const struct node *node, unsigned index);

void recent_leaves_add(const struct btree *tree, const struct leaf_span *span);

/*
 * Returns 1 with a reference to the one leaf that has all keys from `start` on that share its first
 * `prefix_length` bytes, or 0 if no such leaf is known.
 */
int recent_leaves_find(const struct btree *tree, const struct key *start, size_t prefix_length,
                       struct node **out);
