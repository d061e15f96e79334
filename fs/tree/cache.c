#include "fs/tree/cache.h"

#include "fs/base/clock.h"
#include "fs/base/lock.h"

enum {
    SHARDS = 16 /* by name, so that threads seldom wait for each other */
};

struct shard {
    struct mutex lock;
    struct table nodes;           /* lock */
    struct node *newest, *oldest; /* lock */
    int64_t last_used;            /* lock; by clock_coarse() */
};

struct cache {
    size_t shard_capacity;
    struct shard shards[SHARDS];
};

struct cache *cache_new(size_t bytes)
{
    struct cache *cache = calloc(1, sizeof(*cache));
    if (!cache)
        return NULL;
    cache->shard_capacity = bytes / sizeof(struct node) / SHARDS;
    for (size_t i = 0; i < SHARDS; i++)
        cache->shards[i].lock.rank = LOCK_LAST;
    return cache;
}

static void release_link(void *link)
{
    node_release(CONTAINER_OF(link, struct node, link));
}

void cache_clear(struct cache *cache)
{
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        GUARD(&shard->lock);
        table_clear(&shard->nodes, release_link);
        shard->newest = shard->oldest = NULL;
    }
}

bool cache_is_idle(struct cache *cache, int64_t duration)
{
    size_t count = 0;
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        GUARD(&shard->lock);
        if (shard->nodes.count && clock_coarse() - shard->last_used <= duration)
            return false;
        count += shard->nodes.count;
    }
    return count;
}

void cache_free(struct cache *cache)
{
    if (cache)
        cache_clear(cache);
    free(cache);
}

static struct shard *shard_of(struct cache *cache, const struct hash *name)
{
    return &cache->shards[name->bytes[HASH_SIZE - 1] % SHARDS];
}

static void dequeue(struct shard *shard, struct node *node)
{
    *(node->newer ? &node->newer->older : &shard->newest) = node->older;
    *(node->older ? &node->older->newer : &shard->oldest) = node->newer;
}

static void enqueue(struct shard *shard, struct node *node)
{
    shard->last_used = clock_coarse();
    node->newer = NULL;
    node->older = shard->newest;
    *(node->older ? &node->older->newer : &shard->oldest) = node;
    shard->newest = node;
}

static struct node *find(struct shard *shard, const struct hash *name)
{
    TABLE_MATCHES (link, &shard->nodes, hash_prefix(name)) {
        struct node *node = CONTAINER_OF(link, struct node, link);
        if (hash_equal(&node->part.name, name))
            return node;
    }
    return NULL;
}

void cache_add(struct cache *cache, struct node *node)
{
    const struct hash name = node->part.name;
    struct shard *shard = shard_of(cache, &name);
    GUARD(&shard->lock);
    if (find(shard, &name))
        return;
    part_hold(&node->part);
    table_insert(&shard->nodes, &node->link, hash_prefix(&name));
    enqueue(shard, node);
    if (shard->nodes.count > cache->shard_capacity) {
        struct node *victim = shard->oldest;
        dequeue(shard, victim);
        table_remove(&shard->nodes, &victim->link);
        node_release(victim);
    }
}

static struct node *take(struct cache *cache, const struct hash *name)
{
    struct shard *shard = shard_of(cache, name);
    GUARD(&shard->lock);
    struct node *node = find(shard, name);
    if (node) {
        dequeue(shard, node);
        enqueue(shard, node);
        part_hold(&node->part);
    }
    return node;
}

int node_load(struct pool *pool, const struct ref *ref, int level, struct node **out)
{
    AUTO_NODE struct node *node =
        ref->part ? (struct node *)part_hold(ref->part) : take(pool->cache, &ref->name);
    if (!node) {
        TRY(node_read(pool, store_read, &ref->name, &node));
        cache_add(pool->cache, node);
    }
    if (level != ANY_LEVEL && node->level != level)
        return -EBADMSG;
    *out = STEAL(node);
    return 0;
}

int node_load_child(const struct node *parent, unsigned index, struct node **out)
{
    struct item item;
    node_item(parent, index, &item);
    return node_load(parent->part.pool, &item.ref, parent->level - 1, out);
}
