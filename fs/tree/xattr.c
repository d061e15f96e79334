#include "fs/tree/xattr.h"

#include "fs/tree/twins.h"

#include <linux/limits.h>
#include <sys/xattr.h>

static int xattr_key(struct key *key, file_id id, const char *name)
{
    if (!*name || strlen(name) > NAME_LIMIT)
        return -ERANGE;
    key_start(key, id, ITEM_XATTR);
    key_add_name(key, name);
    return 0;
}

static int find(const struct tree *tree, file_id id, const struct key *key, struct cursor *cursor)
{
    int found = cursor_seek(cursor, BTREE_OF(tree, id), key, key->length);
    TRY(found);
    return found && cursor->item.key_length == key->length ? 0 : -ENODATA;
}

int xattr_get(const struct tree *tree, file_id id, const char *name, struct buf *out)
{
    struct key key;
    TRY(xattr_key(&key, id, name));
    AUTO_CURSOR struct cursor cursor = {0};
    TRY(find(tree, id, &key, &cursor));
    char scratch[OBJECT_MAX];
    const char *bytes;
    ssize_t length = blob_read(tree->pool, &cursor.item.ref, scratch, &bytes);
    TRY(length);
    return buf_add(out, bytes, (size_t)length);
}

int xattr_list(const struct tree *tree, file_id id, struct buf *out)
{
    struct key start;
    key_start(&start, id, ITEM_XATTR);
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), &start, PREFIX_KIND) {
        char name[NAME_LIMIT + 1];
        TRY(name_from_bytes(cursor.item.key + PREFIX_KIND, cursor.item.key_length - PREFIX_KIND,
                            name));
        TRY(buf_add_string(out, name));
    }
    return r;
}

/* Sets an attribute, or deletes it if `blob` is NULL. */
static int change(struct tree *tree, file_id id, const struct key *key, const struct ref *blob)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    struct btree *items = BTREE_OF(tree, id);
    int r = blob ? btree_put(items, key, NULL, 0, blob) : btree_delete(items, key);
    TRY(r == -ENOENT ? -ENODATA : r);
    inode.ctime = tree_now(tree, id);
    return twins_put(tree, &inode, all_items(ITEM_XATTR));
}

static int check_set(const struct tree *tree, file_id id, const struct key *key, int flags)
{
    AUTO_CURSOR struct cursor cursor = {0};
    int r = find(tree, id, key, &cursor);
    if (r == 0)
        return flags & XATTR_CREATE ? -EEXIST : 0;
    if (r != -ENODATA || (flags & XATTR_REPLACE))
        return r;
    AUTO_BUF struct buf names = {0};
    TRY(xattr_list(tree, id, &names));
    return names.length + key->length - PREFIX_KIND < XATTR_LIST_MAX ? 0 : -ENOSPC;
}

int xattr_set(struct tree *tree, file_id id, const char *name, const void *value, size_t length,
              int flags)
{
    struct key key;
    TRY(xattr_key(&key, id, name));
    TRY(check_set(tree, id, &key, flags));
    AUTO(ref_release) struct ref blob = {0};
    TRY(blob_new(tree->pool, value, length, &blob));
    BTREE_OF(tree, id)->dirtied += length;
    AUTO_BUF struct buf old = {0};
    xattr_get(tree, id, name, &old);
    TRY(TRANSACTION(tree, change(tree, id, &key, &blob)));
    tree->growth += (int64_t)length - (int64_t)old.length;
    return 0;
}

int xattr_add(struct tree *tree, file_id id, const char *name, const struct buf *value)
{
    struct key key;
    AUTO(ref_release) struct ref blob = {0};
    TRY(xattr_key(&key, id, name) ?: blob_new(tree->pool, value->data, value->length, &blob));
    BTREE_OF(tree, id)->dirtied += value->length;
    return btree_put(BTREE_OF(tree, id), &key, NULL, 0, &blob);
}

int xattr_remove(struct tree *tree, file_id id, const char *name)
{
    struct key key;
    TRY(xattr_key(&key, id, name));
    return TRANSACTION(tree, change(tree, id, &key, NULL));
}

int xattr_same(const struct tree *a_tree, file_id a, const struct tree *b_tree, file_id b)
{
    AUTO_BUF struct buf a_all = {0}, b_all = {0};
    TRY(xattr_list(a_tree, a, &a_all));
    TRY(xattr_list(b_tree, b, &b_all));
    if (!buf_equal(&a_all, &b_all))
        return 0;
    for (size_t at = 0; at < a_all.length; at += strlen(a_all.data + at) + 1) {
        AUTO_BUF struct buf a_value = {0}, b_value = {0};
        TRY(xattr_get(a_tree, a, a_all.data + at, &a_value));
        TRY(xattr_get(b_tree, b, a_all.data + at, &b_value));
        if (!buf_equal(&a_value, &b_value))
            return 0;
    }
    return 1;
}

static int copy(struct tree *tree, file_id id, const struct tree *from, file_id source)
{
    AUTO_BUF struct buf old = {0}, new = {0};
    TRY(xattr_list(tree, id, &old));
    TRY(xattr_list(from, source, &new));
    for (size_t at = 0; at < old.length; at += strlen(old.data + at) + 1)
        TRY(xattr_remove(tree, id, old.data + at));
    for (size_t at = 0; at < new.length; at += strlen(new.data + at) + 1) {
        AUTO_BUF struct buf value = {0};
        TRY(xattr_get(from, source, new.data + at, &value));
        TRY(xattr_set(tree, id, new.data + at, value.data, value.length, 0));
    }
    return 0;
}

int xattr_copy(struct tree *tree, file_id id, const struct tree *from, file_id source)
{
    return TRANSACTION(tree, copy(tree, id, from, source));
}
