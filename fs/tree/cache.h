/* The stored nodes that were used most recently. Forks share them, as they share the objects. */
#pragma once

#include "fs/tree/node.h"

struct cache *cache_new(size_t bytes);
void cache_free(struct cache *cache);
void cache_clear(struct cache *cache);
void cache_add(struct cache *cache, struct node *node);

/* Whether it holds nodes, and none has been used for so long. */
bool cache_is_idle(struct cache *cache, int64_t duration);

enum {
    ANY_LEVEL = -1
};

/* Returns a reference to the node that `ref` leads to, which must be at `level`. */
int node_load(struct pool *pool, const struct ref *ref, int level, struct node **out);
int node_load_child(const struct node *parent, unsigned index, struct node **out);
