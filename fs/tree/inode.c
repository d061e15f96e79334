#include "fs/tree/inode.h"

#include "fs/tree/twins.h"

enum {
    AT_GENERATION = 0,
    AT_MODE = 8,
    AT_UID = 12,
    AT_GID = 16,
    AT_LINKS = 20,
    AT_SIZE = 24,
    AT_ALLOCATED = 32,
    AT_DEVICE = 40,
    AT_ATIME = 48,
    AT_MTIME = 60,
    AT_CTIME = 72,
};

enum {
    BLOCK_SIZE = 4096
};

uint32_t owner_encode(uint32_t id, uint32_t own)
{
    return id == own ? 0 : id + 1;
}

uint32_t owner_decode(uint32_t stored, uint32_t own)
{
    return stored ? stored - 1 : own;
}

static void put_time(uint8_t *at, struct timespec time)
{
    put_le64(at, (uint64_t)time.tv_sec);
    put_le32(at + 8, (uint32_t)time.tv_nsec);
}

static struct timespec get_time(const uint8_t *at)
{
    return (struct timespec){(time_t)get_le64(at), get_le32(at + 8)};
}

void inode_encode(const struct pool *pool, const struct inode *inode, uint8_t *out)
{
    put_le64(out + AT_GENERATION, inode->generation);
    put_le32(out + AT_MODE, inode->mode);
    put_le32(out + AT_UID, owner_encode(inode->uid, pool->uid));
    put_le32(out + AT_GID, owner_encode(inode->gid, pool->gid));
    put_le32(out + AT_LINKS, inode->links);
    put_le64(out + AT_SIZE, inode->size);
    put_le64(out + AT_ALLOCATED, inode->allocated);
    put_le64(out + AT_DEVICE, inode->device);
    put_time(out + AT_ATIME, inode->atime);
    put_time(out + AT_MTIME, inode->mtime);
    put_time(out + AT_CTIME, inode->ctime);
}

void inode_decode(const struct pool *pool, file_id id, const uint8_t *bytes, struct inode *out)
{
    *out = (struct inode){
        .id = id,
        .generation = get_le64(bytes + AT_GENERATION),
        .mode = get_le32(bytes + AT_MODE),
        .uid = owner_decode(get_le32(bytes + AT_UID), pool->uid),
        .gid = owner_decode(get_le32(bytes + AT_GID), pool->gid),
        .links = get_le32(bytes + AT_LINKS),
        .size = get_le64(bytes + AT_SIZE),
        .allocated = get_le64(bytes + AT_ALLOCATED),
        .device = get_le64(bytes + AT_DEVICE),
        .atime = get_time(bytes + AT_ATIME),
        .mtime = get_time(bytes + AT_MTIME),
        .ctime = get_time(bytes + AT_CTIME),
    };
}

int inode_get(const struct tree *tree, file_id id, struct inode *out)
{
    struct key key;
    key_start(&key, id, ITEM_INODE);
    uint8_t bytes[INODE_SIZE];
    TRY(btree_get(BTREE_OF(tree, id), &key, bytes, sizeof(bytes)));
    inode_decode(tree->pool, id, bytes, out);
    return out->size <= FILE_SIZE_LIMIT ? 0 : -EBADMSG;
}

int inode_put(struct tree *tree, const struct inode *inode)
{
    return twins_put(tree, inode, all_items(ITEM_INODE));
}

/* Every change to a file or a directory ends here, so this one check keeps the frame as it is. */
int inode_put_alone(struct tree *tree, const struct inode *inode)
{
    if (area_of(inode->id) == AREA_FRAME)
        return -EROFS;
    struct key key;
    key_start(&key, inode->id, ITEM_INODE);
    uint8_t bytes[INODE_SIZE];
    inode_encode(tree->pool, inode, bytes);
    return btree_put(BTREE_OF(tree, inode->id), &key, bytes, sizeof(bytes), NULL);
}

void inode_to_stat(const struct inode *inode, struct stat *out)
{
    bool directory = S_ISDIR(inode->mode);
    uint64_t blocks = directory ? 1 : (inode->allocated + BLOCK_SIZE - 1) / BLOCK_SIZE;
    *out = (struct stat){
        .st_ino = inode->id,
        .st_mode = inode->mode,
        .st_nlink = inode->links,
        .st_uid = inode->uid,
        .st_gid = inode->gid,
        .st_rdev = inode->device,
        .st_size = directory ? BLOCK_SIZE : (off_t)inode->size,
        .st_blksize = directory ? BLOCK_SIZE : OBJECT_MAX, /* stdio's buffer: fewer requests */
        .st_blocks = (blkcnt_t)(blocks * (BLOCK_SIZE / 512)),
        .st_atim = inode->atime,
        .st_mtim = inode->mtime,
        .st_ctim = inode->ctime,
    };
}

void inode_touch(const struct tree *tree, struct inode *inode)
{
    inode->mtime = inode->ctime = tree_now(tree, inode->id);
}

void inode_drop_privileges(struct inode *inode)
{
    if (!S_ISDIR(inode->mode))
        inode->mode &= ~(mode_t)(inode->mode & S_IXGRP ? S_ISUID | S_ISGID : S_ISUID);
}

int inode_make_root(struct tree *tree, enum area area, mode_t permissions)
{
    struct inode root = {.id = area_root(area),
                         .mode = S_IFDIR | permissions,
                         .uid = tree->pool->uid,
                         .gid = tree->pool->gid,
                         .links = 2};
    inode_touch(tree, &root);
    root.atime = root.mtime;
    return inode_put(tree, &root) ?: birth_note(tree, root.id, root.mtime);
}

static int purge(struct tree *tree, file_id id)
{
    struct key start, key;
    key_start(&start, id, ITEM_INODE);
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), &start, PREFIX_NUMBER) {
        TRY(item_key(&cursor.item, &key));
        if (key.bytes[PREFIX_NUMBER] == ITEM_INODE && cursor.item.value_length == INODE_SIZE)
            tree->growth -= (int64_t)get_le64(cursor.item.value + AT_ALLOCATED);
        TRY(btree_delete(BTREE_OF(tree, id), &key));
    }
    return r;
}

int inode_purge(struct tree *tree, file_id id)
{
    return TRANSACTION(tree, purge(tree, id));
}

static int make_orphan(struct tree *tree, const struct tree *from, file_id id, file_id *orphan)
{
    struct inode inode;
    TRY(inode_get(from, id, &inode));
    inode.id = file_id_of(AREA_LIMBO, tree->next_orphan++);
    inode.links = 0;
    inode.ctime = tree_now(tree, id);
    TRY(inode_put_alone(tree, &inode) ?: items_copy_content(tree, inode.id, from, id));
    tree->growth += (int64_t)inode.allocated;
    *orphan = inode.id;
    return 0;
}

int inode_orphan(struct tree *tree, const struct tree *from, file_id id, file_id *orphan)
{
    return TRANSACTION(tree, make_orphan(tree, from, id, orphan));
}

struct comparison {
    enum area area;
    int (*visit)(void *context, const struct item_change *change);
    void *context;
};

static int classify(void *context, const struct item *old, const struct item *new)
{
    const struct comparison *comparison = context;
    const struct item *item = old ?: new;
    if (item->key_length < PREFIX_KIND)
        return -EBADMSG;
    struct item_change change = {file_id_of(comparison->area, get_be64(item->key)), CHANGED_OTHER,
                                 NULL};
    char name[NAME_LIMIT + 1];
    switch (item->key[PREFIX_NUMBER]) {
    case ITEM_INODE:
        change.what = item->key_length == PREFIX_KIND ? CHANGED_INODE : CHANGED_OTHER;
        break;
    case ITEM_EXTENT:
        change.what = CHANGED_DATA;
        break;
    case ITEM_NAME:
        TRY(name_from_bytes(item->key + PREFIX_KIND, item->key_length - PREFIX_KIND, name));
        change.what = CHANGED_ENTRY;
        change.name = name;
        break;
    default:
        break;
    }
    return comparison->visit(comparison->context, &change);
}

int tree_compare(const struct tree *old, const struct tree *new, enum area area,
                 int (*visit)(void *context, const struct item_change *change), void *context)
{
    struct comparison comparison = {area, visit, context};
    return btree_diff(&old->areas[area], &new->areas[area], classify, &comparison);
}
