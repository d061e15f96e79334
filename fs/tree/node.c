#include "fs/tree/node.h"

enum {
    AT_LEVEL = 0,
    AT_COUNT = 1,
    NODE_HEADER = 2,
    LINKED = 0x8000
};

#define MUTABLE_NODE_SIZE (sizeof(struct node) + NODE_MAX_ITEMS * sizeof(void *))

static void part_init(struct part *part, struct pool *pool, enum object_type type)
{
    *part = (struct part){.pool = pool, .references = 1, .type = type};
}

void part_release(struct part *part)
{
    if (!part || atomic_fetch_sub_explicit(&part->references, 1, memory_order_acq_rel) != 1)
        return;
    if (part->type == OBJECT_DATA) {
        struct blob *blob = (struct blob *)part;
        part->pool->in_memory -= blob->capacity;
        free(blob->bytes);
    } else if (!((struct node *)part)->stored) {
        node_truncate((struct node *)part, 0);
        part->pool->in_memory -= MUTABLE_NODE_SIZE;
    }
    free(part);
}

int blob_reserve(struct blob *blob, size_t length)
{
    if (blob->bytes && length <= blob->capacity)
        return 0;
    size_t capacity = min_u64(max_u64(length, 2 * (size_t)blob->capacity), OBJECT_MAX);
    char *bytes = realloc(blob->bytes, capacity ?: 1);
    if (!bytes)
        return -ENOMEM;
    blob->part.pool->in_memory += capacity - blob->capacity;
    blob->bytes = bytes;
    blob->capacity = (uint32_t)capacity;
    return 0;
}

int blob_new(struct pool *pool, const void *bytes, size_t length, struct ref *out)
{
    if (length > OBJECT_MAX)
        return -E2BIG;
    AUTO_FREE struct blob *blob = calloc(1, sizeof(*blob));
    if (!blob)
        return -ENOMEM;
    part_init(&blob->part, pool, OBJECT_DATA);
    TRY(blob_reserve(blob, length));
    if (length)
        memcpy(blob->bytes, bytes, length);
    blob->length = (uint32_t)length;
    *out = (struct ref){.part = &STEAL(blob)->part};
    return 0;
}

ssize_t blob_read(struct pool *pool, const struct ref *ref, char *scratch, const char **bytes)
{
    const struct blob *blob = (const struct blob *)ref->part;
    *bytes = blob ? blob->bytes : scratch;
    return blob ? blob->length
                : store_read(pool->store, OBJECT_DATA, &ref->name, scratch, OBJECT_MAX);
}

static struct node *allocate(struct pool *pool, unsigned level, bool stored)
{
    struct node *node = malloc(stored ? sizeof(*node) : MUTABLE_NODE_SIZE);
    if (!node)
        return NULL;
    part_init(&node->part, pool, OBJECT_NODE);
    node->stored = stored;
    node->level = (uint8_t)level;
    node->count = 0;
    node->offsets[0] = NODE_HEADER;
    if (!stored)
        pool->in_memory += MUTABLE_NODE_SIZE;
    return node;
}

struct node *node_new(struct pool *pool, unsigned level)
{
    return allocate(pool, level, false);
}

static struct part *link_of(const struct node *node, unsigned index)
{
    return node->stored ? NULL : node->links[index];
}

static uint8_t *name_slot(struct node *node, unsigned index)
{
    return node->bytes + node->offsets[index + 1] - HASH_SIZE;
}

void node_append(struct node *node, const struct node *from, unsigned first)
{
    ASSERT(node->part.references == 1);
    size_t start = from->offsets[first], end = node_used(node);
    memcpy(node->bytes + end, from->bytes + start, node_used(from) - start);
    for (unsigned i = first; i < from->count; i++) {
        if (!node->stored)
            node->links[node->count] = part_hold(link_of(from, i));
        node->offsets[++node->count] = (uint16_t)(from->offsets[i + 1] - start + end);
    }
}

struct node *node_copy(const struct node *node)
{
    struct node *copy = node_new(node->part.pool, node->level);
    if (copy)
        node_append(copy, node, 0);
    return copy;
}

void node_truncate(struct node *node, unsigned count)
{
    while (node->count > count)
        if (node->links[--node->count])
            part_release(node->links[node->count]);
}

/* Most keys differ in their first eight bytes, which take no call to compare. */
int key_compare(const uint8_t *a, size_t a_length, const uint8_t *b, size_t b_length)
{
    if (min_u64(a_length, b_length) >= sizeof(uint64_t) && get_be64(a) != get_be64(b))
        return compare_u64(get_be64(a), get_be64(b));
    return memcmp(a, b, min_u64(a_length, b_length)) ?: compare_u64(a_length, b_length);
}

static void parse_item(const uint8_t *at, struct item *out)
{
    out->linked = get_le16(at) & LINKED;
    out->key_length = get_le16(at) & ~LINKED;
    out->value_length = get_le16(at + 2);
    out->key = at + ITEM_HEADER;
}

void node_item(const struct node *node, unsigned index, struct item *out)
{
    parse_item(node->bytes + node->offsets[index], out);
    out->value = out->key + out->key_length;
    out->ref = (struct ref){.part = link_of(node, index)};
    if (out->linked && !out->ref.part)
        memcpy(&out->ref.name, out->value + out->value_length, HASH_SIZE);
}

static int compare_at(const struct node *node, unsigned index, const uint8_t *key, size_t length)
{
    struct item item;
    parse_item(node->bytes + node->offsets[index], &item);
    return key_compare(item.key, item.key_length, key, length);
}

unsigned node_search(const struct node *node, const uint8_t *key, size_t length, bool *exact)
{
    unsigned low = 0, high = node->count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        int order = compare_at(node, middle, key, length);
        if (order == 0) {
            *exact = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *exact = false;
    return low;
}

unsigned node_child_for(const struct node *node, const uint8_t *key, size_t length)
{
    bool exact;
    unsigned index = node_search(node, key, length, &exact);
    return exact || index == 0 ? index : index - 1;
}

int item_compare(const struct item *a, const struct item *b)
{
    return key_compare(a->key, a->key_length, b->key, b->key_length);
}

size_t item_size(const struct item *item)
{
    return ITEM_HEADER + item->key_length + item->value_length + (item->linked ? HASH_SIZE : 0);
}

bool node_has_room(const struct node *node, size_t bytes, unsigned items)
{
    return node_used(node) + bytes <= NODE_SIZE && node->count + items <= NODE_MAX_ITEMS;
}

void node_insert(struct node *node, unsigned index, const struct item *item)
{
    ASSERT(part_is_mutable(&node->part) && index <= node->count);
    ASSERT(node_has_room(node, item_size(item), 1));
    size_t size = item_size(item);
    uint8_t *at = node->bytes + node->offsets[index];
    memmove(at + size, at, node_used(node) - node->offsets[index]);
    memmove(node->links + index + 1, node->links + index, (node->count - index) * sizeof(void *));
    for (unsigned i = ++node->count; i > index; i--)
        node->offsets[i] = (uint16_t)(node->offsets[i - 1] + size);

    put_le16(at, (uint16_t)(item->key_length | (item->linked ? LINKED : 0)));
    put_le16(at + 2, (uint16_t)item->value_length);
    memcpy(at + ITEM_HEADER, item->key, item->key_length);
    if (item->value_length)
        memcpy(at + ITEM_HEADER + item->key_length, item->value, item->value_length);
    node->links[index] = NULL;
    if (item->linked)
        node_relink(node, index, &item->ref);
}

void node_remove(struct node *node, unsigned index)
{
    ASSERT(part_is_mutable(&node->part) && index < node->count);
    ASSERT(node->level == 0 || index > 0);
    size_t start = node->offsets[index], end = node->offsets[index + 1];
    part_release(node->links[index]);
    memmove(node->bytes + start, node->bytes + end, node_used(node) - end);
    node->count--;
    memmove(node->links + index, node->links + index + 1, (node->count - index) * sizeof(void *));
    for (unsigned i = index; i <= node->count; i++)
        node->offsets[i] = (uint16_t)(node->offsets[i + 1] - (end - start));
}

void node_relink(struct node *node, unsigned index, const struct ref *ref)
{
    ASSERT(part_is_mutable(&node->part));
    struct part *old = node->links[index];
    node->links[index] = part_hold(ref->part);
    memcpy(name_slot(node, index), &ref->name, HASH_SIZE);
    part_release(old);
}

/* Fills in `offsets`, trusting nothing: a node may come from another machine. */
static int index_items(struct node *node, size_t length)
{
    if (length < NODE_HEADER)
        return -EBADMSG;
    unsigned count = node->bytes[AT_COUNT];
    node->level = node->bytes[AT_LEVEL];
    if (node->level > NODE_MAX_LEVEL || count > NODE_MAX_ITEMS || (node->level && !count))
        return -EBADMSG;
    for (; node->count < count; node->count++) {
        size_t at = node_used(node);
        if (at + ITEM_HEADER > length)
            return -EBADMSG;
        struct item item;
        parse_item(node->bytes + at, &item);
        if (item.key_length > KEY_MAX || item.value_length > VALUE_MAX ||
            at + item_size(&item) > length ||
            (node->level && (!item.linked || item.value_length)) ||
            (node->count && compare_at(node, node->count - 1, item.key, item.key_length) >= 0))
            return -EBADMSG;
        node->offsets[node->count + 1] = (uint16_t)(at + item_size(&item));
    }
    return node_used(node) == length ? 0 : -EBADMSG;
}

static void mark_sealed(struct node *node, const struct hash *name)
{
    node->part.name = *name;
    node->part.sealed = true;
}

int node_read(struct pool *pool, object_reader *read, const struct hash *name, struct node **out)
{
    AUTO_NODE struct node *node = allocate(pool, 0, true);
    if (!node)
        return -ENOMEM;
    ssize_t length = read(pool->store, OBJECT_NODE, name, node->bytes, NODE_SIZE);
    TRY(length);
    TRY(index_items(node, (size_t)length));
    mark_sealed(node, name);
    *out = STEAL(node);
    return 0;
}

int node_write(struct node *node, struct node **out)
{
    AUTO_NODE struct node *twin = allocate(node->part.pool, node->level, true);
    if (!twin)
        return -ENOMEM;
    node_append(twin, node, 0);
    twin->bytes[AT_LEVEL] = node->level;
    twin->bytes[AT_COUNT] = (uint8_t)node->count;
    for (unsigned i = 0; i < node->count; i++)
        if (node->links[i])
            memcpy(name_slot(twin, i), &node->links[i]->name, HASH_SIZE);
    struct hash name;
    TRY(store_put(node->part.pool->store, OBJECT_NODE, twin->bytes, node_used(twin), &name));
    mark_sealed(twin, &name);
    mark_sealed(node, &name);
    *out = STEAL(twin);
    return 0;
}
