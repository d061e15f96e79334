#include "fs/tree/path.h"

#include "fs/tree/file.h"

#include <xxhash.h>

enum {
    SYMLINK_HOPS = 40, /* as in Linux */
    KNOWN_DIRECTORIES = 6,
    KNOWN_PATH_LIMIT = 256,
};

/* Takes the next component off `path`. Returns 1, or 0 at the end. */
static int next_component(const char **path, char *name)
{
    *path += strspn(*path, "/");
    size_t length = strcspn(*path, "/");
    if (length > NAME_LIMIT)
        return -ENAMETOOLONG;
    memcpy(name, *path, length);
    name[length] = '\0';
    *path += length;
    return length > 0;
}

int path_join(struct buf *path, const char *name)
{
    TRY(buf_add(path, "/", path->length ? 1 : 0));
    return buf_add(path, name, strlen(name));
}

static void drop_component(struct buf *path)
{
    const char *slash = strrchr(buf_text(path), '/');
    buf_resize(path, slash ? (size_t)(slash - path->data) : 0);
}

static int step(struct buf *path, const char *name)
{
    if (strcmp(name, "..") != 0)
        return strcmp(name, ".") == 0 ? 0 : path_join(path, name);
    if (path->length == 0)
        return -EXDEV;
    drop_component(path);
    return 0;
}

int path_normalise(const char *path, struct buf *out)
{
    TRY(buf_reserve(out, 0));
    char name[NAME_LIMIT + 1];
    int r;
    while ((r = next_component(&path, name)) > 0)
        TRY(step(out, name));
    return r;
}

int path_split(const char *path, struct buf *parent, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    return buf_add(parent, path, slash ? (size_t)(slash - path) : 0);
}

/* Makes missing directories in `writable`, unless that is NULL. */
static int walk(const struct tree *tree, struct tree *writable, struct tree_path where,
                struct inode *out)
{
    struct inode inode;
    TRY(inode_get(tree, area_root(where.area), &inode));
    char name[NAME_LIMIT + 1];
    int more;
    while ((more = next_component(&where.path, name)) > 0) {
        if (!S_ISDIR(inode.mode))
            return -ENOTDIR;
        struct place place = {inode.id, name};
        int r = entry_lookup(tree, place.directory, name, &inode);
        if (r == -ENOENT && writable) {
            struct new_file directory = own_file(tree, S_IFDIR | 0755);
            r = name_create(writable, place, &directory, &inode);
        }
        TRY(r);
    }
    TRY(more);
    *out = inode;
    return 0;
}

/*
 * Diffs and merges look up one path after another in the same few trees. The name of a stored
 * tree's root stands for all that is in it, so where its directory was once, it always is.
 */
struct known_directory {
    struct hash root;
    file_id id;
    size_t length;
    char path[KNOWN_PATH_LIMIT];
};

/* The calling thread's place for that tree, which is emptied if it was another's. */
static struct known_directory *known_in(const struct hash *root)
{
    static _Thread_local struct known_directory known[KNOWN_DIRECTORIES];
    static _Thread_local unsigned turn;
    for (size_t i = 0; i < KNOWN_DIRECTORIES; i++)
        if (hash_equal(&known[i].root, root))
            return &known[i];
    struct known_directory *oldest = &known[turn++ % KNOWN_DIRECTORIES];
    oldest->root = *root;
    oldest->length = SIZE_MAX;
    return oldest;
}

static bool is_known(const struct known_directory *known, const char *path, size_t length)
{
    return known->length == length && memcmp(known->path, path, length) == 0;
}

/* Finds the directory at the first `length` bytes of a path in a stored tree. */
static int learn_directory(const struct tree *tree, struct tree_path where, size_t length,
                           struct known_directory *known)
{
    struct known_directory found = {known->root, .length = length};
    struct inode inode;
    memcpy(found.path, where.path, length);
    TRY(walk(tree, NULL, (struct tree_path){where.area, found.path}, &inode));
    if (!S_ISDIR(inode.mode))
        return -ENOTDIR;
    found.id = inode.id;
    *known = found;
    return 0;
}

int path_lookup(const struct tree *tree, struct tree_path where, struct inode *out)
{
    const struct ref *root = &tree->areas[where.area].root;
    const char *slash = strrchr(where.path, '/');
    if (root->part || ref_is_null(root) || !slash || slash - where.path >= KNOWN_PATH_LIMIT ||
        entry_check_name(slash + 1) < 0)
        return walk(tree, NULL, where, out);
    struct known_directory *known = known_in(&root->name);
    if (is_known(known, where.path, strlen(where.path)))
        return inode_get(tree, id_in_area(known->id, where.area), out);
    size_t length = (size_t)(slash - where.path);
    struct inode inode;
    TRY(is_known(known, where.path, length) ? 0 : learn_directory(tree, where, length, known));
    TRY(entry_lookup(tree, id_in_area(known->id, where.area), slash + 1, &inode));
    *out = inode;
    return 0;
}

int path_make_directories(struct tree *tree, struct tree_path where, struct inode *out)
{
    TRY(TRANSACTION(tree, walk(tree, tree, where, out)));
    return S_ISDIR(out->mode) ? 0 : -ENOTDIR;
}

int path_make_file(struct tree *tree, struct tree_path where, struct inode *out)
{
    AUTO_BUF struct buf above = {0};
    struct place place;
    TRY(path_split(where.path, &above, &place.name));
    TRY(path_make_directories(tree, (struct tree_path){where.area, above.data}, out));
    place.directory = out->id;
    struct new_file file = own_file(tree, S_IFREG | 0644);
    return name_create(tree, place, &file, out);
}

static int follow(const struct tree *tree, struct tree_path where, struct buf *out, int *hops)
{
    char name[NAME_LIMIT + 1];
    int more;
    while ((more = next_component(&where.path, name)) > 0) {
        TRY(step(out, name));
        struct inode inode;
        int r = path_lookup(tree, (struct tree_path){where.area, buf_text(out)}, &inode);
        if (r == -ENOENT || (r == 0 && !S_ISLNK(inode.mode)))
            continue;
        TRY(r);
        if (++*hops > SYMLINK_HOPS)
            return -ELOOP;
        AUTO_BUF struct buf target = {0};
        TRY(file_read_link(tree, inode.id, &target));
        if (*buf_text(&target) == '/')
            return -EXDEV;
        drop_component(out);
        TRY(follow(tree, (struct tree_path){where.area, buf_text(&target)}, out, hops));
    }
    return more;
}

int path_follow(const struct tree *tree, struct tree_path where, struct buf *out)
{
    int hops = 0;
    TRY(buf_reserve(out, 0));
    return follow(tree, where, out, &hops);
}

static int append_path(const struct tree *tree, file_id id, struct buf *out, unsigned depth)
{
    if (number_of(id) == ROOT_NUMBER)
        return buf_reserve(out, 0);
    if (depth > DEPTH_LIMIT)
        return -ETOODEEP;
    struct entry entry;
    TRY(entry_first_link(tree, id, &entry));
    TRY(append_path(tree, entry.directory, out, depth + 1));
    return path_join(out, entry.name);
}

int path_lookup_following(const struct tree *tree, struct tree_path where, struct inode *out)
{
    AUTO_BUF struct buf real = {0};
    TRY(path_follow(tree, where, &real));
    return path_lookup(tree, (struct tree_path){where.area, buf_text(&real)}, out);
}

int path_of(const struct tree *tree, file_id id, struct buf *out)
{
    return append_path(tree, id, out, 0);
}

int path_of_entry(const struct tree *tree, const struct entry *entry, struct buf *out)
{
    return path_of(tree, entry->directory, out) ?: path_join(out, entry->name);
}

struct removal {
    struct tree *tree;
    unsigned depth;
};

static int remove_below(void *context, const struct entry *entry)
{
    const struct removal *removal = context;
    if (removal->depth > DEPTH_LIMIT)
        return -ETOODEEP;
    struct removal deeper = {removal->tree, removal->depth + 1};
    if (S_ISDIR(entry->type))
        TRY(entry_list(removal->tree, entry->id, 0, remove_below, &deeper));
    return name_remove(removal->tree, (struct place){entry->directory, entry->name},
                       S_ISDIR(entry->type), NULL);
}

int path_remove_all(struct tree *tree, struct place place)
{
    struct entry entry;
    TRY(entry_find(tree, place.directory, place.name, &entry));
    struct removal removal = {tree, 0};
    return TRANSACTION(tree, remove_below(&removal, &entry));
}

uint64_t path_hash(const char *path)
{
    return path_hash_prefix(path, strlen(path));
}

uint64_t path_hash_prefix(const char *path, size_t length)
{
    return XXH3_64bits(path, length) ?: 1;
}
