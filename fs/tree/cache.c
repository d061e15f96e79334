#include "fs/tree/cache.h"

#include "fs/base/clock.h"
#include "fs/base/lock.h"

struct cache {
    size_t capacity;
    struct mutex lock;
    struct table nodes;           /* lock */
    struct node *newest, *oldest; /* lock */
    int64_t last_used;            /* lock; by clock_coarse() */
};

struct cache *cache_new(size_t bytes)
{
    struct cache *cache = calloc(1, sizeof(*cache));
    if (cache) {
        cache->capacity = bytes / sizeof(struct node);
        cache->lock.rank = LOCK_LAST;
    }
    return cache;
}

static void release_link(void *link)
{
    node_release(CONTAINER_OF(link, struct node, link));
}

void cache_clear(struct cache *cache)
{
    GUARD(&cache->lock);
    table_clear(&cache->nodes, release_link);
    cache->newest = cache->oldest = NULL;
}

bool cache_is_idle(struct cache *cache, int64_t duration)
{
    GUARD(&cache->lock);
    return cache->nodes.count && clock_coarse() - cache->last_used > duration;
}

void cache_free(struct cache *cache)
{
    if (cache)
        cache_clear(cache);
    free(cache);
}

static void dequeue(struct cache *cache, struct node *node)
{
    *(node->newer ? &node->newer->older : &cache->newest) = node->older;
    *(node->older ? &node->older->newer : &cache->oldest) = node->newer;
}

static void enqueue(struct cache *cache, struct node *node)
{
    cache->last_used = clock_coarse();
    node->newer = NULL;
    node->older = cache->newest;
    *(node->older ? &node->older->newer : &cache->oldest) = node;
    cache->newest = node;
}

static struct node *find(struct cache *cache, const struct hash *name)
{
    TABLE_MATCHES (link, &cache->nodes, hash_prefix(name)) {
        struct node *node = CONTAINER_OF(link, struct node, link);
        if (hash_equal(&node->part.name, name))
            return node;
    }
    return NULL;
}

void cache_add(struct cache *cache, struct node *node)
{
    const struct hash name = node->part.name;
    GUARD(&cache->lock);
    if (find(cache, &name))
        return;
    part_hold(&node->part);
    table_insert(&cache->nodes, &node->link, hash_prefix(&name));
    enqueue(cache, node);
    if (cache->nodes.count > cache->capacity) {
        struct node *victim = cache->oldest;
        dequeue(cache, victim);
        table_remove(&cache->nodes, &victim->link);
        node_release(victim);
    }
}

static struct node *take(struct cache *cache, const struct hash *name)
{
    GUARD(&cache->lock);
    struct node *node = find(cache, name);
    if (node) {
        dequeue(cache, node);
        enqueue(cache, node);
        part_hold(&node->part);
    }
    return node;
}

int node_load(struct pool *pool, const struct ref *ref, int level, struct node **out)
{
    AUTO_NODE struct node *node =
        ref->part ? (struct node *)part_hold(ref->part) : take(pool->cache, &ref->name);
    if (!node) {
        TRY(node_read(pool, &ref->name, &node));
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
