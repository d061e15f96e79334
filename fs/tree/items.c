#include "fs/tree/items.h"

#include "fs/tree/birth.h"
#include "fs/tree/extent.h"

int item_key(const struct item *item, struct key *out)
{
    if (item->key_length < PREFIX_KIND)
        return -EBADMSG;
    memcpy(out->bytes, item->key, item->key_length);
    out->length = item->key_length;
    return 0;
}

static struct key *span_start(struct key *key, file_id id, struct item_span span)
{
    key_start(key, id, span.kind);
    if (span.kind == ITEM_EXTENT)
        key_add_number(key, window_start(span.from));
    return key;
}

static bool is_past(const struct key *key, struct item_span span)
{
    return span.kind == ITEM_EXTENT && key->length == PREFIX_KIND + 8 &&
           window_start(get_be64(key->bytes + PREFIX_KIND)) >= span.to;
}

int items_copy(struct tree *tree, file_id to, const struct tree *from, file_id id,
               struct item_span span)
{
    struct key start, key;
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(from, id), span_start(&start, id, span), PREFIX_KIND) {
        const struct item *item = &cursor.item;
        TRY(item_key(item, &key));
        if (is_past(&key, span))
            return 0;
        put_be64(key.bytes, number_of(to));
        TRY(btree_put(BTREE_OF(tree, to), &key, item->value, item->value_length,
                      item->linked ? &item->ref : NULL));
    }
    return r;
}

int items_copy_content(struct tree *tree, file_id to, const struct tree *from, file_id id)
{
    struct birth birth;
    TRY(birth_get(from, id, &birth) ?: birth_put(tree, to, birth));
    TRY(items_copy(tree, to, from, id, all_items(ITEM_XATTR)));
    return items_copy(tree, to, from, id, all_items(ITEM_EXTENT));
}

int items_delete(struct tree *tree, file_id id, struct item_span span)
{
    struct key start, key;
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), span_start(&start, id, span), PREFIX_KIND) {
        TRY(item_key(&cursor.item, &key));
        if (is_past(&key, span))
            return 0;
        TRY(btree_delete(BTREE_OF(tree, id), &key));
    }
    return r;
}
