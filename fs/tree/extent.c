#include "fs/tree/extent.h"

#include "fs/tree/keys.h"

enum {
    AT_SKIP = 0,
    AT_LENGTH = 4
};

static struct key *extent_key(struct key *key, file_id id, uint64_t start)
{
    key_start(key, id, ITEM_EXTENT);
    key_add_number(key, start);
    return key;
}

int extent_decode(const struct item *item, struct extent *out)
{
    if (item->key_length != PREFIX_KIND + 8 || item->value_length != EXTENT_SIZE || !item->linked)
        return -EBADMSG;
    *out = (struct extent){get_be64(item->key + PREFIX_KIND), get_le32(item->value + AT_LENGTH),
                           get_le32(item->value + AT_SKIP), item->ref};
    if (out->length == 0 || out->start > INT64_MAX || out->start % WINDOW + out->length > WINDOW ||
        out->skip > OBJECT_MAX)
        return -EBADMSG;
    return 0;
}

struct extent extent_clip(const struct extent *extent, uint64_t from, uint64_t to)
{
    uint64_t start = max_u64(extent->start, from), end = min_u64(extent_end(extent), to);
    if (start >= end)
        return (struct extent){0};
    return (struct extent){start, (uint32_t)(end - start),
                           extent->skip + (uint32_t)(start - extent->start), extent->blob};
}

static int scan(const struct tree *tree, file_id id, uint64_t from, size_t prefix,
                int (*visit)(void *context, const struct extent *extent), void *context)
{
    struct key start;
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), extent_key(&start, id, window_start(from)),
                 prefix) {
        struct extent extent;
        TRY(extent_decode(&cursor.item, &extent));
        if (extent_end(&extent) > from && (r = visit(context, &extent)) != 0)
            break;
    }
    return r;
}

int extent_scan(const struct tree *tree, file_id id, uint64_t from,
                int (*visit)(void *context, const struct extent *extent), void *context)
{
    return scan(tree, id, from, PREFIX_KIND, visit, context);
}

int extent_next_owner(const struct tree *tree, file_id *id)
{
    struct key start;
    key_start(&start, file_id_of(area_of(*id), number_of(*id) + 1), ITEM_INODE);
    AUTO_CURSOR struct cursor cursor = {0};
    int r, left = NODE_MAX_ITEMS;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, *id), &start, 0) {
        const struct item *item = &cursor.item;
        if (item->key_length >= PREFIX_KIND && item->key[PREFIX_NUMBER] == ITEM_EXTENT) {
            *id = file_id_of(area_of(*id), get_be64(item->key));
            return 1;
        }
        if (--left == 0)
            return 0;
    }
    return r;
}

static int add_to_window(void *context, const struct extent *extent)
{
    struct window *window = context;
    if (window->count == WINDOW_EXTENTS ||
        (window->count && extent->start < extent_end(&window->extents[window->count - 1])))
        return -EBADMSG;
    part_hold(extent->blob.part);
    window->extents[window->count++] = *extent;
    return 0;
}

int window_load(const struct tree *tree, file_id id, uint64_t offset, struct window *out)
{
    _Static_assert(WINDOW == 1 << 16, "a window's keys differ in their last two bytes alone");
    return scan(tree, id, window_start(offset), PREFIX_KIND + 6, add_to_window, out);
}

void window_release(struct window *window)
{
    while (window->count)
        ref_release(&window->extents[--window->count].blob);
}

bool window_equal(const struct window *a, const struct window *b)
{
    bool same = a->count == b->count;
    for (unsigned i = 0; same && i < a->count; i++) {
        const struct extent *x = &a->extents[i], *y = &b->extents[i];
        same = x->start == y->start && x->length == y->length && x->skip == y->skip &&
               ref_equal(&x->blob, &y->blob);
    }
    return same;
}

int window_read(struct pool *pool, const struct window *window, uint64_t from, uint64_t to,
                char *out)
{
    struct extent pieces[WINDOW_EXTENTS];
    uint64_t covered = 0;
    for (unsigned i = 0; i < window->count; i++) {
        pieces[i] = extent_clip(&window->extents[i], from, to);
        covered += pieces[i].length;
    }
    if (covered != to - from)
        memset(out, 0, to - from);

    /* Most windows are one whole blob, which needs no copy. */
    const struct extent *first = &window->extents[0];
    if (window->count == 1 && !first->blob.part && first->skip == 0 && first->start == from &&
        extent_end(first) == to &&
        store_read(pool->store, OBJECT_DATA, &first->blob.name, out, to - from) ==
            (ssize_t)(to - from))
        return 0;

    /* Overwrites leave many pieces of one blob, which is decompressed once for them all. */
    char scratch[OBJECT_MAX];
    for (unsigned i = 0; i < window->count; i++) {
        if (pieces[i].length == 0)
            continue;
        const char *bytes;
        ssize_t size = blob_read(pool, &pieces[i].blob, scratch, &bytes);
        TRY(size);
        for (struct extent *piece = &pieces[i]; piece < pieces + window->count; piece++) {
            if (piece->length == 0 || !ref_equal(&piece->blob, &pieces[i].blob))
                continue;
            if ((ssize_t)piece->skip + piece->length > size)
                return -EBADMSG;
            memcpy(out + (piece->start - from), bytes + piece->skip, piece->length);
            piece->length = 0;
        }
    }
    return 0;
}

static int insert(struct tree *tree, struct inode *inode, struct extent extent)
{
    if (extent.length == 0)
        return 0;
    ASSERT(extent.start % WINDOW + extent.length <= WINDOW);
    struct key key;
    uint8_t value[EXTENT_SIZE];
    put_le32(value + AT_SKIP, extent.skip);
    put_le32(value + AT_LENGTH, extent.length);
    inode->allocated += extent.length;
    tree->growth += extent.length;
    return btree_put(BTREE_OF(tree, inode->id), extent_key(&key, inode->id, extent.start), value,
                     sizeof(value), &extent.blob);
}

/*
 * A blob is kept whole. So that what was erased from a small file, or cut off an
 * extent at the end of any, does not stay in it, the rest is copied. Elsewhere that would cost a
 * database a blob for each page.
 */
static int insert_rest(struct tree *tree, struct inode *inode, const struct extent *extent,
                       uint64_t from, uint64_t to)
{
    struct extent rest = extent_clip(extent, from, to);
    if (rest.length == 0 || (inode->size > WINDOW && extent_end(extent) <= inode->size))
        return insert(tree, inode, rest);
    char bytes[WINDOW];
    AUTO(ref_release) struct ref blob = {0};
    TRY(window_read(tree->pool, &(struct window){1, {rest}}, rest.start, extent_end(&rest), bytes));
    TRY(blob_new(tree->pool, bytes, rest.length, &blob));
    BTREE_OF(tree, inode->id)->dirtied += rest.length;
    return insert(tree, inode, (struct extent){rest.start, rest.length, 0, blob});
}

int extent_tighten(struct tree *tree, file_id id, const struct extent *extent)
{
    char scratch[OBJECT_MAX];
    const char *bytes;
    ssize_t size = blob_read(tree->pool, &extent->blob, scratch, &bytes);
    TRY(size);
    if (size <= extent->length || size < (ssize_t)extent->skip + extent->length)
        return size == extent->length && !extent->skip ? 0 : -EBADMSG;
    AUTO(ref_release) struct ref blob = {0};
    TRY(blob_new(tree->pool, bytes + extent->skip, extent->length, &blob));
    BTREE_OF(tree, id)->dirtied += extent->length;
    return insert(tree, &(struct inode){.id = id},
                  (struct extent){extent->start, extent->length, 0, blob});
}

static int cut(struct tree *tree, struct inode *inode, const struct window *window, uint64_t from,
               uint64_t to)
{
    for (const struct extent *extent = window->extents; extent < window->extents + window->count;
         extent++) {
        if (extent_clip(extent, from, to).length == 0)
            continue;
        struct key key;
        TRY(btree_delete(BTREE_OF(tree, inode->id), extent_key(&key, inode->id, extent->start)));
        inode->allocated -= extent->length;
        tree->growth -= extent->length;
        TRY(insert_rest(tree, inode, extent, 0, from));
        TRY(insert_rest(tree, inode, extent, to, UINT64_MAX));
    }
    return 0;
}

/* Replaces the extents of a window with one. */
static int consolidate(struct tree *tree, struct inode *inode, struct window *window)
{
    uint64_t from = window->extents[0].start, to = extent_end(&window->extents[window->count - 1]);
    char bytes[WINDOW];
    TRY(window_read(tree->pool, window, from, to, bytes));
    TRY(cut(tree, inode, window, from, to));
    window_release(window);
    struct extent *whole = &window->extents[0];
    *whole = (struct extent){.start = from, .length = (uint32_t)(to - from)};
    TRY(blob_new(tree->pool, bytes, whole->length, &whole->blob));
    window->count = 1;
    BTREE_OF(tree, inode->id)->dirtied += whole->length;
    return insert(tree, inode, *whole);
}

int extent_punch(struct tree *tree, struct inode *inode, uint64_t from, uint64_t to)
{
    AUTO_WINDOW struct window window;
    window.count = 0;
    TRY(window_load(tree, inode->id, from, &window));
    /* Leaves room for the two extents that a split and a write can add. */
    if (window.count > WINDOW_EXTENTS - 2 && to - from < WINDOW)
        TRY(consolidate(tree, inode, &window));
    return cut(tree, inode, &window, from, to);
}

int extent_place(struct tree *tree, struct inode *inode, const struct extent *extent)
{
    TRY(extent_punch(tree, inode, extent->start, extent_end(extent)));
    return insert(tree, inode, *extent);
}

/* Finds the extent in memory that a write lies in, or continues without meeting another. */
static int find_writable(const struct tree *tree, file_id id, uint64_t from, uint64_t to,
                         struct extent *out)
{
    AUTO_WINDOW struct window window;
    window.count = 0;
    TRY(window_load(tree, id, from, &window));
    for (unsigned i = window.count; i-- > 0;) {
        const struct extent *extent = &window.extents[i];
        if (extent->start >= to)
            continue;
        if (extent->start > from || extent_end(extent) < from || !extent->blob.part)
            return 0;
        *out = *extent;
        return extent->skip + (to - extent->start) <= OBJECT_MAX;
    }
    return 0;
}

int extent_write_in_place(struct tree *tree, struct inode *inode, uint64_t offset,
                          const void *bytes, size_t length)
{
    struct extent extent = {0};
    int found = find_writable(tree, inode->id, offset, offset + length, &extent);
    if (found <= 0)
        return found;
    struct btree *items = BTREE_OF(tree, inode->id);
    struct key key;
    uint8_t *extent_value, *inode_value;
    struct part *part, *none;
    TRY(btree_claim(items, extent_key(&key, inode->id, extent.start), &extent_value, &part));
    if (!part_is_mutable(part))
        return 0;
    key_start(&key, inode->id, ITEM_INODE);
    TRY(btree_claim(items, &key, &inode_value, &none));

    struct blob *blob = (struct blob *)part;
    uint32_t new_length = (uint32_t)max_u64(extent.length, offset + length - extent.start);
    TRY(blob_reserve(blob, extent.skip + new_length));
    memcpy(blob->bytes + extent.skip + (offset - extent.start), bytes, length);
    blob->length = extent.skip + new_length;
    put_le32(extent_value + AT_LENGTH, new_length);
    inode->allocated += new_length - extent.length;
    tree->growth += new_length - extent.length;
    items->dirtied += new_length - extent.length;
    inode_encode(tree->pool, inode, inode_value);
    return 1;
}
