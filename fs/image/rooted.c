#include "fs/image/rooted.h"

#include "fs/tree/file.h"

#include <limits.h>

struct walk {
    const struct tree *tree;
    const struct image_config *mounts;
    struct buf *path;
    struct file_ids ids; /* one for each name of the path: 0 for what is no directory */
    int hops_left;
    uint64_t steps;
};

static void leave(struct walk *walk)
{
    if (!walk->ids.count)
        return;
    const char *slash = strrchr(walk->path->data, '/');
    buf_resize(walk->path, slash ? (size_t)(slash - walk->path->data) : 0);
    walk->ids.count--;
}

/* A missing entry is returned as all zeroes. */
static int enter(struct walk *walk, const char *name, struct inode *out)
{
    file_id above = walk->ids.count ? *ARRAY_LAST(&walk->ids) : area_root(AREA_ROOT);
    TRY(path_join(walk->path, name));
    if (walk->path->length >= PATH_MAX || strlen(name) > NAME_LIMIT)
        return -ENAMETOOLONG;
    struct tree_path where = walk->mounts ? image_locate(walk->mounts, walk->path->data)
                                          : (struct tree_path){AREA_ROOT, name};
    int r = !*where.path ? inode_get(walk->tree, area_root(where.area), out)
            : above      ? entry_lookup(walk->tree, above, name, out)
                         : -ENOENT;
    if (r == -ENOENT)
        *out = (struct inode){0};
    else
        TRY(r);
    return ARRAY_PUSH(&walk->ids, S_ISDIR(out->mode) ? out->id : 0);
}

static int follow(struct walk *walk, const char *path, enum last_name last)
{
    AUTO_FREE char *copy = strdup(path);
    TRY(copy ? 0 : -ENOMEM);
    while (*path == '/' && walk->ids.count)
        leave(walk);
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        struct inode inode = {0};
        walk->steps++;
        if (strcmp(name, "..") == 0)
            leave(walk);
        else if (*name && strcmp(name, ".") != 0)
            TRY(enter(walk, name, &inode));
        if (!S_ISLNK(inode.mode) || (!rest && last == KEEP_LAST))
            continue;
        AUTO_BUF struct buf target = {0};
        TRY(walk->hops_left-- ? file_read_link(walk->tree, inode.id, &target) : -ELOOP);
        leave(walk);
        TRY(follow(walk, buf_text(&target), FOLLOW_LAST));
    }
    return 0;
}

static int walk_path(struct walk *walk, const char *path, enum last_name last)
{
    walk->hops_left = 40; /* as in Linux */
    int r = buf_reserve(walk->path, 0) ?: follow(walk, path, last);
    ARRAY_FREE(&walk->ids);
    return r;
}

int rooted_resolve(const struct tree *tree, const struct image_config *mounts, const char *path,
                   enum last_name last, struct buf *out)
{
    return walk_path(&(struct walk){.tree = tree, .mounts = mounts, .path = out}, path, last);
}

int rooted_resolve_entry(const struct tree *tree, const char *path, struct buf *out,
                         uint64_t *steps)
{
    struct walk walk = {.tree = tree, .path = out};
    TRY(walk_path(&walk, path, KEEP_LAST));
    *steps = walk.steps;
    return 0;
}

int rooted_lookup(const struct tree *tree, const char *path, struct inode *out)
{
    AUTO_BUF struct buf real = {0};
    return rooted_resolve(tree, NULL, path, FOLLOW_LAST, &real)
               ?: path_lookup(tree, (struct tree_path){AREA_ROOT, real.data}, out);
}
