/*
 * Trees as another machine might send them: any call may fail, but none may crash or hang.
 *
 * An input is the trees' next_number, then objects, each after 16 bits that hold its length and
 * IS_BLOB. No fuzzer can guess a hash, so LINK and an index stand for the name of an earlier
 * object. The last two objects are the roots of an old tree and a new one.
 */
#include "fs/merge/diff.h"
#include "fs/tree/cache.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "fs/tree/xattr.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>

#define LINK "LINK"

enum {
    IS_BLOB = 0x8000,
    MAX_OBJECTS = 32,
    MAX_FILES = 8,   /* that are examined in a tree */
    MAX_VISITS = 48, /* in one listing */
    READ_SIZE = 512,
};

struct objects {
    unsigned count;
    struct hash names[MAX_OBJECTS];
};

static void resolve_links(const struct objects *objects, uint8_t *at, const uint8_t *end)
{
    while ((at = memmem(at, (size_t)(end - at), LINK, strlen(LINK))) && end - at >= HASH_SIZE) {
        memcpy(at, &objects->names[at[strlen(LINK)] % MAX_OBJECTS], HASH_SIZE);
        at += HASH_SIZE;
    }
}

static void store_objects(struct store *store, const uint8_t *data, size_t size,
                          struct objects *out)
{
    while (size >= 2 && out->count < MAX_OBJECTS) {
        uint8_t bytes[IS_BLOB];
        size_t length = min_u64(get_le16(data) & ~IS_BLOB, size - 2);
        memcpy(bytes, data + 2, length);
        resolve_links(out, bytes, bytes + length);
        MUST(store_put(store, get_le16(data) & IS_BLOB ? OBJECT_DATA : OBJECT_NODE, bytes, length,
                       &out->names[out->count++]));
        data += 2 + length;
        size -= 2 + length;
    }
}

struct files {
    unsigned count;
    file_id ids[MAX_FILES];
};

static int add_file(void *context, const struct item_change *change)
{
    struct files *files = context;
    if (files->count == MAX_FILES)
        return -E2BIG;
    if (change->what == CHANGED_INODE)
        files->ids[files->count++] = change->id;
    return 0;
}

/* Two reads into different garbage differ if either leaves a byte unwritten. */
static void read_at(const struct tree *tree, file_id id, uint64_t offset)
{
    char first[READ_SIZE] = {0}, second[READ_SIZE];
    memset(second, 0xff, sizeof(second));
    ssize_t length = file_read(tree, id, offset, first, sizeof(first));
    CHECK(file_read(tree, id, offset, second, sizeof(second)) == length);
    CHECK(length <= 0 || memcmp(first, second, (size_t)length) == 0);
}

static void read_content(const struct tree *tree, const struct inode *inode)
{
    read_at(tree, inode->id, 0);
    read_at(tree, inode->id, min_u64(inode->size - 1, INT64_MAX));
    uint64_t at = 0;
    for (int i = 0; i < 3 && file_seek(tree, inode->id, at, SEEK_DATA, &at) == 0; i++) {
        read_at(tree, inode->id, at);
        file_seek(tree, inode->id, at, SEEK_HOLE, &at);
    }
    AUTO_BUF struct buf target = {0};
    if (S_ISLNK(inode->mode))
        file_read_link(tree, inode->id, &target);
}

static void read_attributes(const struct tree *tree, file_id id)
{
    AUTO_BUF struct buf names = {0}, values = {0};
    xattr_list(tree, id, &names);
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        xattr_get(tree, id, names.data + at, &values);
}

struct listing {
    const struct tree *tree;
    unsigned visits;
    struct entry last;
};

static int visit_entry(void *context, const struct entry *entry)
{
    struct listing *listing = context;
    CHECK(entry_check_name(entry->name) == 0);
    struct inode inode;
    entry_lookup(listing->tree, entry->directory, entry->name, &inode);
    listing->last = *entry;
    return ++listing->visits == MAX_VISITS;
}

static void read_file_by_id(const struct tree *tree, file_id id)
{
    struct inode inode;
    struct stat status;
    if (inode_get(tree, id, &inode) == 0) {
        inode_to_stat(&inode, &status);
        read_content(tree, &inode);
    }
    read_attributes(tree, id);
    entry_list(tree, id, 0, visit_entry, &(struct listing){.tree = tree});
    entry_list_links(tree, id, visit_entry, &(struct listing){.tree = tree});
    AUTO_BUF struct buf path = {0}, real = {0};
    if (path_of(tree, id, &path) == 0)
        path_follow(tree, (struct tree_path){AREA_PROJECT, path.data}, &real);
}

static void change_content(struct tree *tree, file_id id, const struct tree *old, file_id other)
{
    file_write(tree, id, 3, "first", 5);
    file_write(tree, id, 8, "in place", 8);
    file_write(tree, id, WINDOW - 2, "across", 6);
    file_allocate(tree, id, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 5, 20);
    file_share(tree, id, 7, &(struct file_range){old, other, 1, 4 * WINDOW});
    file_truncate(tree, id, 9);
    xattr_set(tree, id, "user.new", "value", 5, 0);
    xattr_copy(tree, id, old, other);
}

static void change_names(struct tree *tree, file_id id, file_id other)
{
    struct listing listing = {.tree = tree};
    entry_list(tree, id, 0, visit_entry, &listing);
    struct place last = {id, listing.last.name}, moved = {other, "moved"};
    char long_name[NAME_LIMIT + 1] = {0};
    memset(long_name, 'n', NAME_LIMIT);
    struct new_file file = own_file(tree, S_IFREG | 0644);
    struct inode inode;
    name_create(tree, (struct place){id, long_name}, &file, &inode);
    name_link(tree, (struct place){id, "linked"}, other, &inode);
    name_rename(tree, last, moved, 0, NULL);
    name_rename(tree, moved, (struct place){id, long_name}, RENAME_EXCHANGE, NULL);
    name_remove(tree, moved, false, &(struct orphan){0});
    path_remove_all(tree, last);
}

static int visit_difference(void *visits, const struct difference *difference)
{
    CHECK(difference->old || difference->new);
    return ++*(unsigned *)visits == MAX_VISITS;
}

static void compare(const struct tree *old, const struct tree *new)
{
    diff_trees(old, new, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT, visit_difference,
               &(unsigned){0});
}

static void exercise(const struct tree *old, const struct tree *new)
{
    AUTO_TREE struct tree empty, changed;
    tree_open(new->pool, NULL, &empty);
    tree_clone(new, &changed);
    struct files files = {0};
    tree_compare(&empty, new, AREA_PROJECT, add_file, &files);
    for (unsigned i = 0; i < files.count; i++) {
        file_id id = files.ids[i], other = files.ids[(i + 1) % files.count];
        read_file_by_id(new, id);
        change_content(&changed, id, old, other);
        change_names(&changed, id, other);
    }
    compare(&empty, new);
    compare(old, new);
    compare(new, &changed);
    tree_seal(&changed, &(struct tree_state){0});
    tree_settle(&changed);
    compare(&changed, old);
}

static void pool_release(struct pool *pool)
{
    cache_free(pool->cache);
    CHECK(pool->in_memory == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 8)
        return 0;
    AUTO(pool_release) struct pool pool = {.store = scratch_store(), .cache = cache_new(MIB)};
    struct objects objects = {0};
    store_objects(pool.store, data + 8, size - 8, &objects);
    struct tree_state state = {.next_number = get_le64(data)};
    AUTO_TREE struct tree old, new;
    state.roots[AREA_PROJECT] = objects.names[(objects.count - 2) % MAX_OBJECTS];
    tree_open(&pool, &state, &old);
    state.roots[AREA_PROJECT] = objects.names[(objects.count - 1) % MAX_OBJECTS];
    tree_open(&pool, &state, &new);
    exercise(&old, &new);
    return 0;
}

/* The seeds are real trees, written out in the form of an input. */
struct seed {
    struct pool *pool;
    struct objects objects;
    struct buf bytes;
};

static unsigned emit(struct seed *seed, enum object_type type, const struct hash *name);

/* Emits what a node links to, and puts indexes in place of the names in `bytes`. */
static void emit_links(struct seed *seed, const struct hash *name, uint8_t *bytes)
{
    AUTO_NODE struct node *node = NULL;
    MUST(node_read(seed->pool, store_get, name, &node));
    for (unsigned i = 0; i < node->count; i++) {
        struct item item;
        node_item(node, i, &item);
        if (!item.linked)
            continue;
        uint8_t link[HASH_SIZE] = LINK;
        link[strlen(LINK)] =
            (uint8_t)emit(seed, node->level ? OBJECT_NODE : OBJECT_DATA, &item.ref.name);
        if (bytes)
            memcpy(bytes + node->offsets[i + 1] - HASH_SIZE, link, HASH_SIZE);
    }
}

static unsigned emit(struct seed *seed, enum object_type type, const struct hash *name)
{
    for (unsigned i = 0; i < seed->objects.count; i++)
        if (hash_equal(&seed->objects.names[i], name))
            return i;
    uint8_t bytes[2 + NODE_SIZE];
    size_t length = (size_t)MUST(store_get(seed->pool->store, type, name, bytes + 2, NODE_SIZE));
    put_le16(bytes, (uint16_t)(length | (type == OBJECT_DATA ? IS_BLOB : 0)));
    if (type == OBJECT_NODE)
        emit_links(seed, name, bytes + 2);
    MUST(buf_add(&seed->bytes, bytes, 2 + length));
    CHECK(seed->objects.count < MAX_OBJECTS);
    seed->objects.names[seed->objects.count] = *name;
    return seed->objects.count++;
}

static void add_pair(struct pool *pool, const struct tree_state *old, const struct tree_state *new)
{
    struct seed seed = {.pool = pool};
    MUST(buf_add(&seed.bytes, &(uint64_t){htole64(new->next_number)}, 8));
    emit_links(&seed, &new->roots[AREA_PROJECT], NULL); /* so that the roots come last */
    emit(&seed, OBJECT_NODE, &old->roots[AREA_PROJECT]);
    emit(&seed, OBJECT_NODE, &new->roots[AREA_PROJECT]);
    add_seed(seed.bytes.data, seed.bytes.length);
    buf_free(&seed.bytes);
}

static file_id create(struct tree *tree, file_id directory, const char *name, mode_t type)
{
    struct new_file file = own_file(tree, type | 0755);
    file.target = type == S_IFLNK ? "../file" : NULL;
    struct inode inode;
    MUST(name_create(tree, (struct place){directory, name}, &file, &inode));
    return inode.id;
}

static void add_trees(struct pool *pool, unsigned extents, unsigned links)
{
    AUTO_TREE struct tree tree;
    tree_open(pool, NULL, &tree);
    MUST(inode_make_root(&tree, AREA_PROJECT, 0755));
    file_id root = area_root(AREA_PROJECT), file = create(&tree, root, "file", S_IFREG);
    file_id directory = create(&tree, root, "directory", S_IFDIR);
    create(&tree, directory, "link", S_IFLNK);
    create(&tree, directory, "below", S_IFDIR);
    MUST(xattr_set(&tree, file, "user.name", "value", 5, 0));
    for (uint64_t i = 0; i < extents; i++)
        MUST(file_write(&tree, file, 16 * i, "content", 7));
    for (unsigned i = 0; i < links; i++) {
        char name[NAME_LIMIT + 1];
        snprintf(name, sizeof(name), "%0100u", i);
        MUST(name_link(&tree, (struct place){directory, name}, file, &(struct inode){0}));
    }
    struct tree_state old, new;
    MUST(tree_seal(&tree, &old));
    MUST(file_write(&tree, file, 2 * WINDOW, "far", 3));
    MUST(tree_seal(&tree, &new));
    add_pair(pool, &old, &new);
}

void make_seeds(void)
{
    AUTO(pool_release) struct pool pool = {.store = scratch_store(), .cache = cache_new(MIB)};
    add_trees(&pool, 2, 0);                  /* one leaf */
    add_trees(&pool, WINDOW_EXTENTS - 1, 0); /* a window about to be rewritten */
    add_trees(&pool, WINDOW_EXTENTS - 1, 8); /* two levels */
}
