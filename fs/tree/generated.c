#include "fs/tree/generated.h"

#include "fs/base/clock.h"
#include "fs/tree/file.h"

#include <limits.h>
#include <xxhash.h>

#define CONTENT_LIMIT (16 * MIB) /* snapfs makes no larger file, and appends to none */

static struct timespec mark_of(const struct generated_file *file, size_t length)
{
    uint64_t seed = path_hash(file->where.path) + ((uint64_t)file->mode << 8) + file->where.area;
    uint64_t hash = XXH3_64bits_withSeed(file->content, length, seed);
    return (struct timespec){file->kind, (long)(hash % SECOND)};
}

struct timespec generated_mark(const struct generated_file *file)
{
    return mark_of(file, strlen(file->content));
}

/* The mark that fits a file as it is now. One that is too large gets a mark that no file has. */
static int read_mark(const struct tree *tree, enum generated_kind kind, struct tree_path where,
                     const struct inode *inode, struct timespec *out)
{
    AUTO_BUF struct buf content = {0};
    size_t size = S_ISDIR(inode->mode) ? 0 : inode->size;
    *out = (struct timespec){.tv_nsec = -1};
    if (size > CONTENT_LIMIT)
        return 0;
    TRY(buf_reserve(&content, size));
    TRY(size ? file_read(tree, inode->id, 0, content.data, size) : 0);
    *out = mark_of(&(struct generated_file){kind, where, inode->mode, content.data}, size);
    return 0;
}

/* Returns 1 if `marked` has the mark of this kind that fits `inode`. */
static int has_mark(const struct tree *tree, enum generated_kind kind, struct tree_path where,
                    const struct inode *inode, const struct inode *marked)
{
    struct timespec mark;
    if (marked->mtime.tv_sec != kind)
        return 0;
    TRY(read_mark(tree, kind, where, inode, &mark));
    return marked->mtime.tv_nsec == mark.tv_nsec;
}

static int set_mtime(struct tree *tree, file_id id, struct timespec mtime)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    inode.mtime = mtime;
    return inode_put(tree, &inode);
}

static int find_or_create_directory(struct tree *tree, struct tree_path where, struct inode *out)
{
    int r = path_lookup(tree, where, out);
    if (r == -ENOENT && *where.path)
        r = generated_create(tree,
                             &(struct generated_file){GENERATED_ONCE, where, S_IFDIR | 0755, ""})
                ?: path_lookup(tree, where, out);
    return r ?: S_ISDIR(out->mode) ? 0 : -ENOTDIR;
}

int generated_create(struct tree *tree, const struct generated_file *file)
{
    AUTO_BUF struct buf above = {0};
    struct place place;
    struct inode directory, inode;
    TRY(path_split(file->where.path, &above, &place.name));
    TRY(find_or_create_directory(tree, (struct tree_path){file->where.area, buf_text(&above)},
                                 &directory));
    place.directory = directory.id;
    struct new_file made = own_file(tree, file->mode);
    made.target = *file->content ? file->content : NULL;
    TRY(name_create(tree, place, &made, &inode));
    struct generated_file created = *file;
    created.mode = inode.mode; /* a directory may have inherited the setgid bit */
    TRY(set_mtime(tree, inode.id, generated_mark(&created)));
    return directory.mtime.tv_sec == GENERATED_ONCE ? set_mtime(tree, directory.id, directory.mtime)
                                                    : 0;
}

int generated_append(struct tree *tree, struct tree_path where, const char *text)
{
    struct inode inode;
    struct timespec mark;
    int r = path_lookup(tree, where, &inode);
    if (r == -ENOENT)
        return generated_create(
            tree, &(struct generated_file){GENERATED_ONCE, where, S_IFREG | 0644, text});
    TRY(r ?: inode.size > CONTENT_LIMIT ? -EFBIG : 0);
    bool is_ours = TRY(is_generated(tree, where, &inode));
    TRY(read_mark(tree, GENERATED_SUFFIX, where, &inode, &mark));
    TRY(file_write(tree, inode.id, inode.size, text, strlen(text)));
    if (is_ours)
        TRY(inode_get(tree, inode.id, &inode)
                ?: read_mark(tree, GENERATED_ONCE, where, &inode, &mark));
    return set_mtime(tree, inode.id, mark);
}

struct listing {
    const struct tree *tree;
    struct tree_path where;
};

static int stop_at_own(void *context, const struct entry *entry)
{
    const struct listing *listing = context;
    AUTO_BUF struct buf path = {0};
    struct inode inode;
    TRY(buf_printf(&path, "%s", listing->where.path) ?: path_join(&path, entry->name));
    TRY(inode_get(listing->tree, entry->id, &inode));
    return path.length >= PATH_MAX ||
           !TRY(is_generated(listing->tree, (struct tree_path){listing->where.area, path.data},
                             &inode));
}

int is_generated(const struct tree *tree, struct tree_path where, const struct inode *inode)
{
    int marked = TRY(has_mark(tree, GENERATED_CARRIED, where, inode, inode)
                         ?: has_mark(tree, GENERATED_ONCE, where, inode, inode));
    if (!marked || !S_ISDIR(inode->mode))
        return marked;
    return !TRY(entry_list(tree, inode->id, 0, stop_at_own, &(struct listing){tree, where}));
}

int generated_is_appended_to(const struct tree *tree, struct tree_path where,
                             const struct inode *original, const struct inode *inode)
{
    return S_ISREG(original->mode) && original->mode == inode->mode && original->size < inode->size
               ? has_mark(tree, GENERATED_SUFFIX, where, original, inode)
               : 0;
}
