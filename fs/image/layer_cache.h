/*
 * The root area as it was after each layer that an import unpacked, so that no later import unpacks
 * the same layers again. An entry is named by the digests of its layer and of all below it.
 *
 * The entries are roots of a collection. Nobody may clear them while an import uses one.
 */
#pragma once

#include "fs/tree/reach.h"

/* The catalog's key of an entry. */
struct layer_key {
    char text[sizeof("layer/") + 2 * (size_t)HASH_SIZE];
};

/* `below` is all zeroes for the lowest layer. `digest` is valid, and is that of the plain tar. */
struct layer_key layer_key_above(struct layer_key below, const char *digest);

struct unpacked {
    struct tree_state state;
    uint64_t files, bytes, spent; /* what unpacking counted, and charged to the budget */
};

/* Returns 1 if there is such an entry. */
int layer_cache_find(struct store *store, struct layer_key key, struct unpacked *out);
int layer_cache_add(struct store *store, struct layer_key key, const struct unpacked *unpacked);

int layer_cache_roots(struct store *store, struct object_refs *roots);
int layer_cache_clear(struct store *store);
