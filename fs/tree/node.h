/*
 * The parts that a B+tree is made of: nodes, and the blobs of bytes that its leaves link to.
 *
 * A part is either stored (an object, cached by its name) or in memory only. A part in memory may
 * be changed only by the holder of its single reference, and only until it is sealed. Everything
 * else is immutable, so any thread may read it with no lock.
 */
#pragma once

#include "fs/base/table.h"
#include "fs/store/store.h"

#include <stdatomic.h>

enum {
    NODE_SIZE = 4096, /* small, because every change copies a path of nodes */
    NODE_MAX_ITEMS = 128,
    NODE_MAX_LEVEL = 15, /* no disk holds a tree so tall */
    KEY_MAX = 272,       /* an inode number, a kind, another number and a name */
    VALUE_MAX = 272,
    ITEM_HEADER = 4,
    ITEM_MAX = ITEM_HEADER + KEY_MAX + VALUE_MAX + HASH_SIZE,
};

/* What all the trees over one store share. */
struct pool {
    struct store *store;
    struct cache *cache;
    atomic_size_t in_memory; /* bytes held by parts that are not stored */
    uid_t uid;               /* ownership is stored relative to this user and group */
    gid_t gid;
};

struct part {
    struct pool *pool;
    atomic_uint references;
    enum object_type type;
    atomic_bool sealed; /* `name` is set, and the store has the object */
    bool queued;        /* for the thread that is sealing it */
    struct hash name;
};

DEFINE_ARRAY(parts, struct part *);

struct blob {
    struct part part;
    uint32_t length, capacity;
    char *bytes;
};

struct node {
    struct part part;
    struct table_link link; /* these three belong to the cache */
    struct node *newer, *older;
    bool stored;   /* has no `links` */
    uint8_t level; /* 0 for a leaf */
    uint16_t count;
    uint16_t offsets[NODE_MAX_ITEMS + 1]; /* of each item in `bytes`, and of their end */
    uint8_t bytes[NODE_SIZE];             /* as stored, once the links have names */
    struct part *links[];                 /* for each item, its target if that is in memory */
};

/* A link to a part: to `part` if that is set, or else to the object `name`, unless that is null. */
struct ref {
    struct part *part;
    struct hash name;
};

/* An item as seen in a node, whose memory and reference it borrows. */
struct item {
    const uint8_t *key, *value;
    size_t key_length, value_length;
    bool linked;
    struct ref ref;
};

void part_release(struct part *part);

static inline struct part *part_hold(struct part *part)
{
    if (part)
        atomic_fetch_add_explicit(&part->references, 1, memory_order_relaxed);
    return part;
}

static inline bool part_is_mutable(const struct part *part)
{
    return part && part->references == 1 && !part->sealed;
}

static inline bool ref_is_null(const struct ref *ref)
{
    return !ref->part && hash_is_null(&ref->name);
}

static inline void ref_release(struct ref *ref)
{
    part_release(ref->part);
    *ref = (struct ref){0};
}

/* Equal links lead to equal content. Unequal ones may too. */
static inline bool ref_equal(const struct ref *a, const struct ref *b)
{
    return a->part || b->part ? a->part == b->part : hash_equal(&a->name, &b->name);
}

int blob_new(struct pool *pool, const void *bytes, size_t length, struct ref *out);
int blob_reserve(struct blob *blob, size_t length);

/* Points `bytes` at a blob's content, using `scratch` (OBJECT_MAX bytes). Returns its length. */
ssize_t blob_read(struct pool *pool, const struct ref *ref, char *scratch, const char **bytes);

static inline void node_release(struct node *node)
{
    part_release((struct part *)node);
}

DEFINE_CLEANUP(struct node, node_release)
#define AUTO_NODE AUTO(node_releasep)

struct node *node_new(struct pool *pool, unsigned level);
struct node *node_copy(const struct node *node);

/* Reads a node with store_get() or store_read(), and checks its form. */
typedef __typeof__(store_get) object_reader;
int node_read(struct pool *pool, object_reader *read, const struct hash *name, struct node **out);

/* Stores a node whose links are all sealed, marks it sealed, and gives its stored twin. */
int node_write(struct node *node, struct node **out);

int key_compare(const uint8_t *a, size_t a_length, const uint8_t *b, size_t b_length);
void node_item(const struct node *node, unsigned index, struct item *out);

/* The index of the first item whose key is not below `key`. */
unsigned node_search(const struct node *node, const uint8_t *key, size_t length, bool *exact);

/* The index of the child whose range holds `key`. */
unsigned node_child_for(const struct node *node, const uint8_t *key, size_t length);

int item_compare(const struct item *a, const struct item *b);
size_t item_size(const struct item *item);
bool node_has_room(const struct node *node, size_t bytes, unsigned items);

static inline size_t node_used(const struct node *node)
{
    return node->offsets[node->count];
}

/* These change a mutable node that has room. It takes references of its own. */
void node_insert(struct node *node, unsigned index, const struct item *item);
void node_remove(struct node *node, unsigned index);
void node_relink(struct node *node, unsigned index, const struct ref *ref);
void node_append(struct node *node, const struct node *from, unsigned first);
void node_truncate(struct node *node, unsigned count);
