#include "fs/tree/entry.h"

#include "fs/tree/keys.h"

/* By name: number, type, sequence, generation. By sequence: number, type, name. */
enum {
    AT_NUMBER = 0,
    AT_TYPE = 8,
    AT_REST = 9,
    AT_GENERATION = 17,
    BY_NAME_SIZE = 25
};
enum {
    TYPE_SHIFT = 12,
};

int entry_check_name(const char *name)
{
    if (strnlen(name, NAME_LIMIT + 1) > NAME_LIMIT)
        return -ENAMETOOLONG;
    return !*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strchr(name, '/')
               ? -EINVAL
               : 0;
}

/* Stored names end up in host paths, and a tree may come from another machine. */
static int decode_name(const uint8_t *bytes, size_t length, char *out)
{
    TRY(name_from_bytes(bytes, length, out));
    return entry_check_name(out) < 0 ? -EBADMSG : 0;
}

static void decode_target(const uint8_t *value, file_id directory, struct entry *out)
{
    out->directory = directory;
    out->id = file_id_of(area_of(directory), get_le64(value + AT_NUMBER));
    out->type = (mode_t)value[AT_TYPE] << TYPE_SHIFT;
}

static struct key *name_key(struct key *key, file_id directory, const char *name)
{
    key_start(key, directory, ITEM_NAME);
    key_add_name(key, name);
    return key;
}

static struct key *sequence_key(struct key *key, file_id directory, uint64_t sequence)
{
    key_start(key, directory, ITEM_SEQUENCE);
    key_add_number(key, sequence);
    return key;
}

static struct key *parent_key(struct key *key, file_id id, file_id directory, const char *name)
{
    key_start(key, id, ITEM_PARENT);
    key_add_number(key, number_of(directory));
    key_add_name(key, name);
    return key;
}

int entry_find(const struct tree *tree, file_id directory, const char *name, struct entry *out)
{
    TRY(entry_check_name(name));
    struct key key;
    uint8_t value[BY_NAME_SIZE];
    TRY(btree_get(BTREE_OF(tree, directory), name_key(&key, directory, name), value,
                  sizeof(value)));
    decode_target(value, directory, out);
    out->sequence = get_le64(value + AT_REST);
    memmove(out->name, name, strlen(name) + 1);
    return 0;
}

int entry_lookup(const struct tree *tree, file_id directory, const char *name, struct inode *out)
{
    struct entry entry;
    TRY(entry_find(tree, directory, name, &entry));
    int r = inode_get(tree, entry.id, out);
    /* A directory with two names would make every walk by path explode. */
    if (r == 0 && S_ISDIR(out->mode) && (r = entry_first_link(tree, entry.id, &entry)) == 0)
        r = entry.directory == directory && strcmp(entry.name, name) == 0 ? 0 : -EBADMSG;
    return r == -ENOENT ? -EBADMSG : r;
}

int entry_list(const struct tree *tree, file_id directory, uint64_t after, entry_visitor *visit,
               void *context)
{
    struct key start;
    sequence_key(&start, directory, after + 1);
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, directory), &start, PREFIX_KIND) {
        const struct item *item = &cursor.item;
        if (item->key_length != start.length || item->value_length < AT_REST)
            return -EBADMSG;
        struct entry entry;
        decode_target(item->value, directory, &entry);
        entry.sequence = get_be64(item->key + PREFIX_KIND);
        TRY(decode_name(item->value + AT_REST, item->value_length - AT_REST, entry.name));
        if ((r = visit(context, &entry)) != 0)
            break;
    }
    return r;
}

static int add_name(void *names, const struct entry *entry)
{
    return strings_add(names, entry->name);
}

int entry_names(const struct tree *tree, file_id directory, struct strings *names)
{
    return entry_list(tree, directory, 0, add_name, names);
}

int entry_list_links(const struct tree *tree, file_id id, entry_visitor *visit, void *context)
{
    const size_t name_at = PREFIX_KIND + 8;
    struct key start;
    key_start(&start, id, ITEM_PARENT);
    AUTO_CURSOR struct cursor cursor = {0};
    int r;
    CURSOR_EACH (r, &cursor, BTREE_OF(tree, id), &start, PREFIX_KIND) {
        const struct item *item = &cursor.item;
        if (item->key_length < name_at)
            return -EBADMSG;
        struct entry entry = {
            .directory = file_id_of(area_of(id), get_be64(item->key + PREFIX_KIND)), .id = id};
        TRY(decode_name(item->key + name_at, item->key_length - name_at, entry.name));
        if ((r = visit(context, &entry)) != 0)
            break;
    }
    return r;
}

static int keep_first(void *out, const struct entry *entry)
{
    *(struct entry *)out = *entry;
    return 1;
}

int entry_first_link(const struct tree *tree, file_id id, struct entry *out)
{
    int found = entry_list_links(tree, id, keep_first, out);
    TRY(found);
    return found ? 0 : -ENOENT;
}

int entry_find_link(const struct tree *tree, const struct entry *entry)
{
    struct key key;
    parent_key(&key, entry->id, entry->directory, entry->name);
    return btree_get(BTREE_OF(tree, entry->id), &key, &(char){0}, 0);
}

int entry_add(struct tree *tree, file_id directory, const char *name, const struct inode *inode,
              uint64_t sequence)
{
    TRY(entry_check_name(name));
    struct btree *items = BTREE_OF(tree, directory);
    struct key key;
    uint8_t value[AT_REST + NAME_LIMIT + 1];
    put_le64(value + AT_NUMBER, number_of(inode->id));
    value[AT_TYPE] = (uint8_t)(inode->mode >> TYPE_SHIFT);

    /* With the generation in it, an entry differs whenever it leads to another file. */
    put_le64(value + AT_REST, sequence);
    put_le64(value + AT_GENERATION, inode->generation);
    TRY(btree_put(items, name_key(&key, directory, name), value, BY_NAME_SIZE, NULL));

    size_t length = strlen(name);
    memcpy(value + AT_REST, name, length + 1);
    TRY(btree_put(items, sequence_key(&key, directory, sequence), value, AT_REST + length, NULL));
    tree->growth += ENTRY_COST;
    return btree_put(items, parent_key(&key, inode->id, directory, name), NULL, 0, NULL);
}

int entry_delete(struct tree *tree, const struct entry *entry)
{
    struct btree *items = BTREE_OF(tree, entry->directory);
    struct key key;
    TRY(btree_delete(items, name_key(&key, entry->directory, entry->name)));
    TRY(btree_delete(items, sequence_key(&key, entry->directory, entry->sequence)));
    tree->growth -= ENTRY_COST;
    return btree_delete(items, parent_key(&key, entry->id, entry->directory, entry->name));
}
