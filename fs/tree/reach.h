/* Which stored objects a tree needs, and what they come to. */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/tree.h"

enum {
    LEVEL_DATA = -1,
    LEVEL_ROOT = NODE_MAX_LEVEL + 1
};

struct object_ref {
    struct hash name;
    int level; /* a node's, LEVEL_ROOT for a node of any, or LEVEL_DATA */
};

DEFINE_ARRAY(object_refs, struct object_ref);

int reach_state_roots(const struct tree_state *state, struct object_refs *roots);
int reach_tree_roots(const struct tree *tree, struct object_refs *roots);

/*
 * Visits a stored node's items, reading past the cache. `link` is NULL for an item that has none.
 */
typedef int reach_visitor(void *context, const struct item *item, const struct object_ref *link);
int reach_items(struct pool *pool, const struct object_ref *node, reach_visitor *visit,
                void *context);

/*
 * Visits an object and all below it. `enter` returns 1 to go on below an object, or 0 not to. Data
 * that is missing is entered with no size, but a node that cannot be read is an error.
 */
int reach_walk(struct pool *pool, const struct object_ref *root,
               int (*enter)(void *context, struct location where), void *context);

/*
 * Adds the sizes of a tree's files to `total`. `known` saves work between trees that share nodes.
 */
int reach_logical_size(struct pool *pool, const struct object_ref *root, struct map *known,
                       uint64_t *total);
