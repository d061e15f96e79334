/*
 * A persistent B+tree of byte strings. Copying a `struct btree` with btree_clone() costs O(1), and
 * the copy never sees a later change. One thread at a time uses each copy.
 */
#pragma once

#include "fs/tree/node.h"

struct btree {
    struct pool *pool;
    struct ref root;
    size_t dirtied; /* an estimate of the memory that changes took; the owner resets it */
};

struct key {
    uint8_t bytes[KEY_MAX];
    size_t length;
};

void btree_clone(const struct btree *tree, struct btree *out);
void btree_release(struct btree *tree);

/* Copies out a value that must have exactly `length` bytes, or returns -ENOENT. */
int btree_get(const struct btree *tree, const struct key *key, void *value, size_t length);

/* Adds or replaces an item; `link` may be NULL. A failure changes no item. */
int btree_put(struct btree *tree, const struct key *key, const void *value, size_t length,
              const struct ref *link);
int btree_delete(struct btree *tree, const struct key *key);

/*
 * Lets the caller overwrite an item's value in place, until the next put, delete or clone. The
 * blob that it links to may be changed as well, if part_is_mutable().
 */
int btree_claim(struct btree *tree, const struct key *key, uint8_t **value, struct part **link);

/* A position in the tree as it was at the seek, whatever is changed afterwards. */
struct cursor {
    struct item item;
    const struct key *start; /* borrowed */
    size_t prefix_length;
    unsigned depth;
    struct cursor_step {
        struct node *node;
        unsigned index;
    } path[NODE_MAX_LEVEL + 1];
};

#define AUTO_CURSOR AUTO(cursor_release)

/*
 * These go through the items from `start` on whose keys share its first `prefix_length` bytes.
 * They give 1 with `item` set, or 0 at the end. A cursor starts as all zeroes.
 */
int cursor_seek(struct cursor *cursor, const struct btree *tree, const struct key *start,
                size_t prefix_length);
int cursor_next(struct cursor *cursor);
void cursor_release(struct cursor *cursor);

/*
 * Single moves, for walks that skip subtrees. The first leaves the nodes that are used up, sets
 * `item`, and gives its node's level, or -1 at the end. The second enters that item's child.
 */
int cursor_ascend(struct cursor *cursor);
int cursor_descend(struct cursor *cursor);

#define CURSOR_EACH(result, cursor, tree, start, prefix_length)                    \
    for ((result) = cursor_seek(cursor, tree, start, prefix_length); (result) > 0; \
         (result) = cursor_next(cursor))

/*
 * Visits, in key order, each item that differs; the side that lacks it is NULL. Subtrees that the
 * two share are skipped. Data that is in memory on one side only counts as different.
 */
typedef int btree_difference(void *context, const struct item *old, const struct item *new);
int btree_diff(const struct btree *old, const struct btree *new, btree_difference *visit,
               void *context);

/*
 * Stores every part of these trees that is in memory only, and changes nothing else, so their
 * clones may be read and changed meanwhile. Trees that share parts are sealed one call at a time.
 */
int btree_seal(const struct btree *trees, size_t count);

/* Replaces links to sealed parts with their names, which lets that memory go. */
void btree_settle(struct btree *tree);
