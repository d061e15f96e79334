/* A node's name depends on those of its links, so parts are stored in layers, from the blobs up. */
#include "fs/base/thread.h"
#include "fs/tree/btree.h"
#include "fs/tree/cache.h"

enum {
    LAYERS = NODE_MAX_LEVEL + 2
};

static int collect(struct part *part, struct parts *layers)
{
    if (!part || part->sealed || part->queued)
        return 0;
    struct node *node = part->type == OBJECT_NODE ? (struct node *)part : NULL;
    TRY(ARRAY_PUSH(&layers[node ? node->level + 1 : 0], part));
    part->queued = true;
    for (unsigned i = 0; node && i < node->count; i++)
        TRY(collect(node->links[i], layers));
    return 0;
}

static int seal_part(void *layer, size_t index)
{
    struct part *part = ((struct part **)layer)[index];
    if (part->type == OBJECT_DATA) {
        const struct blob *blob = (const struct blob *)part;
        TRY(store_put(part->pool->store, OBJECT_DATA, blob->bytes, blob->length, &part->name));
        part->sealed = true;
        return 0;
    }
    AUTO_NODE struct node *stored = NULL;
    TRY(node_write((struct node *)part, &stored));
    cache_add(part->pool->cache, stored);
    return 0;
}

int btree_seal(const struct btree *trees, size_t count)
{
    struct parts layers[LAYERS] = {0};
    int r = 0;
    for (size_t i = 0; i < count && r == 0; i++)
        r = collect(trees[i].root.part, layers);
    for (struct parts *layer = layers; layer < layers + LAYERS; layer++) {
        if (r == 0)
            r = parallel_for(layer->count, seal_part, layer->items);
        ARRAY_EACH (part, layer)
            (*part)->queued = false;
        ARRAY_FREE(layer);
    }
    return r;
}
