#include "fs/database/in_tree.h"

#include "fs/tree/file.h"

#include <xxhash.h>

static bool means_absent(int result)
{
    return is_missing_path(result) || result == -EINVAL || result == -ENAMETOOLONG;
}

int database_lookup(const struct tree *tree, struct tree_path where, struct inode *out)
{
    int r = tree ? path_lookup(tree, where, out) : -ENOENT;
    if (r < 0)
        *out = (struct inode){0};
    return means_absent(r) ? 0 : r;
}

/* A search enters each directory of a path in turn, so it goes on from the last one if it can. */
static int enter(struct database_source *source, const char *directory)
{
    struct tree_source *self = (struct tree_source *)source;
    size_t length = strlen(directory);
    const char *name = basename(directory);
    size_t above = (size_t)(name - directory) - (name > directory);
    struct inode inode = {0};
    if (!*name || above != self->length || XXH3_64bits(directory, above) != self->hash) {
        TRY(database_lookup(self->tree, (struct tree_path){self->area, directory}, &inode));
    } else if (self->directory) {
        int r = entry_lookup(self->tree, self->directory, name, &inode);
        TRY(means_absent(r) ? 0 : r);
        inode.mode = r < 0 ? 0 : inode.mode;
    }
    self->directory = S_ISDIR(inode.mode) ? inode.id : 0;
    self->length = length;
    self->hash = XXH3_64bits(directory, length);
    return S_ISDIR(inode.mode);
}

static int look(struct database_source *source, const char *name, uint64_t *size)
{
    struct tree_source *self = (struct tree_source *)source;
    struct inode inode;
    int r = entry_lookup(self->tree, self->directory, name, &inode);
    if (r < 0)
        return means_absent(r) ? 0 : r;
    self->file = inode.id;
    *size = inode.size;
    return (int)(inode.mode & S_IFMT);
}

static ssize_t read_start(struct database_source *source, const char *name, void *out,
                          size_t length)
{
    (void)name;
    const struct tree_source *self = (struct tree_source *)source;
    return file_read(self->tree, self->file, 0, out, length);
}

struct tree_source tree_source(const struct tree *tree, enum area area)
{
    return (struct tree_source){.source = {enter, look, read_start}, .tree = tree, .area = area};
}

struct listing {
    const struct database *database;
    const struct tree *tree;
    const char *directory;
    unsigned depth;
    struct strings *paths;
};

static int list_entry(void *context, const struct entry *entry)
{
    struct listing below = *(const struct listing *)context;
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s%s%s", below.directory, *below.directory ? "/" : "", entry->name));
    if (database_role(below.database, path.data) == DATABASE_OUTSIDER)
        return 0;
    TRY(strings_add(below.paths, path.data));
    if (!S_ISDIR(entry->type))
        return 0;
    below.directory = path.data;
    return ++below.depth > DEPTH_LIMIT ? -ETOODEEP
                                       : entry_list(below.tree, entry->id, 0, list_entry, &below);
}

int database_list(const struct database *database, const struct tree *tree, enum area area,
                  struct strings *paths)
{
    const char *top = buf_text(&database->path);
    struct inode inode;
    TRY(database_lookup(tree, (struct tree_path){area, top}, &inode));
    if (database->engine->mark && S_ISDIR(inode.mode))
        TRY(entry_list(tree, inode.id, 0, list_entry,
                       &(struct listing){database, tree, top, 0, paths}));
    AUTO_BUF struct buf path = {0};
    for (const char *const *ending = database->engine->endings; ending && *ending; ending++) {
        TRY(database_member_path(database, *ending, &path));
        TRY(database_lookup(tree, (struct tree_path){area, path.data}, &inode));
        if (inode.mode && !S_ISDIR(inode.mode))
            TRY(strings_add(paths, path.data));
    }
    strings_sort_unique(paths);
    return 0;
}
