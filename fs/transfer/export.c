/*
 * The tree is untrusted. Every file is made with a call that fails if its name exists, relative to
 * a directory that we made, so nothing is written through a symlink. Directories stay private to
 * us until they are complete.
 */
#include "fs/base/directory.h"
#include "fs/base/map.h"
#include "fs/transfer/host.h"
#include "fs/tree/file.h"
#include "fs/tree/generated.h"

#include <fcntl.h>

/* A directory that will shut us out, and so gets its mode last: hard links may lead into it. */
struct closed {
    char *path;
    mode_t mode;
};

struct exporter {
    const struct tree *tree;
    struct progress *progress;
    int root;
    struct buf path; /* below the root, of the file in hand; after a failure, of the culprit */
    struct strings linked;       /* the first names of files that have several */
    struct map first;            /* by file_id: one more than the index in `linked` */
    ARRAY(struct closed) closed; /* deepest first */
};

struct level {
    struct exporter *exporter;
    int fd;
    unsigned depth;
};

static int finish(const struct exporter *exporter, int fd, const struct inode *inode, mode_t mode)
{
    TRY(host_write_xattrs(exporter->tree, fd, inode->id));
    struct timespec times[] = {inode->atime, inode->mtime};
    return fchmod(fd, mode & ALLPERMS) < 0 || futimens(fd, times) < 0 ? last_error() : 0;
}

static int export_regular(struct exporter *exporter, int directory, const char *name,
                          const struct inode *inode)
{
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return last_error();
    TRY(host_write_data(fd, exporter->tree, inode, exporter->progress));
    return finish(exporter, fd, inode, host_export_mode(inode, exporter->progress));
}

static int export_special(const struct tree *tree, int directory, const char *name,
                          const struct inode *inode)
{
    AUTO_BUF struct buf target = {0};
    if (S_ISLNK(inode->mode))
        TRY(file_read_link(tree, inode->id, &target));
    if (target.data
            ? symlinkat(target.data, directory, name) < 0
            : mknodat(directory, name, inode->mode, 0) < 0 ||
                  fchmodat(directory, name, inode->mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return last_error();
    struct timespec times[] = {inode->atime, inode->mtime};
    return utimensat(directory, name, times, AT_SYMLINK_NOFOLLOW) < 0 ? last_error() : 0;
}

static int export_file(struct exporter *exporter, int directory, const char *name,
                       const struct inode *inode)
{
    if (S_ISCHR(inode->mode) || S_ISBLK(inode->mode)) {
        exporter->progress->devices++;
        return 0;
    }
    uint64_t first = map_get(&exporter->first, inode->id);
    if (first && linkat(exporter->root, exporter->linked.items[first - 1], directory, name, 0) < 0)
        return last_error();
    if (!first)
        TRY(S_ISREG(inode->mode) ? export_regular(exporter, directory, name, inode)
                                 : export_special(exporter->tree, directory, name, inode));
    if (!first && inode->links > 1)
        TRY(strings_add(&exporter->linked, exporter->path.data)
                ?: map_set(&exporter->first, inode->id, exporter->linked.count));
    return progress_add(exporter->progress, 1, 0);
}

static int export_entry(void *context, const struct entry *entry);

static int fill_directory(struct level *level, const struct inode *inode)
{
    struct exporter *exporter = level->exporter;
    if (level->depth > DEPTH_LIMIT)
        return -ETOODEEP;
    TRY(entry_list(exporter->tree, inode->id, 0, export_entry, level));
    if (!(inode->mode & S_IXUSR)) {
        struct closed closed = {strdup(exporter->path.length ? exporter->path.data : "."),
                                inode->mode & ALLPERMS};
        TRY(ARRAY_PUSH_OWNING(&exporter->closed, path, closed));
    }
    return finish(exporter, level->fd, inode, inode->mode | S_IXUSR);
}

static int export_directory(const struct level *level, const char *name, const struct inode *inode)
{
    if (mkdirat(level->fd, name, 0700) < 0)
        return last_error();
    AUTO_CLOSE int fd = openat(level->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return last_error();
    return fill_directory(&(struct level){level->exporter, fd, level->depth + 1}, inode);
}

static int export_entry(void *context, const struct entry *entry)
{
    const struct level *level = context;
    struct exporter *exporter = level->exporter;
    size_t length = exporter->path.length;
    TRY(path_join(&exporter->path, entry->name));
    struct inode inode;
    TRY(entry_lookup(exporter->tree, entry->directory, entry->name, &inode));
    struct tree_path where = {AREA_PROJECT, exporter->path.data};
    if (!TRY(is_generated(exporter->tree, where, &inode)))
        TRY(S_ISDIR(inode.mode) ? export_directory(level, entry->name, &inode)
                                : export_file(exporter, level->fd, entry->name, &inode));
    buf_resize(&exporter->path, length);
    return 0;
}

static int export_root(struct exporter *exporter)
{
    struct inode root;
    TRY(inode_get(exporter->tree, area_root(AREA_PROJECT), &root));
    TRY(fill_directory(&(struct level){exporter, exporter->root, 0}, &root));
    ARRAY_EACH (closed, &exporter->closed)
        if (fchmodat(exporter->root, closed->path, closed->mode, AT_SYMLINK_NOFOLLOW) < 0)
            return last_error();
    return 0;
}

/* Removes only what the tree has names for, in case somebody else put a file there meanwhile. */
static int take_back(void *root, const struct entry *entry)
{
    remove_tree(*(int *)root, entry->name);
    return 0;
}

static void exporter_release(struct exporter *exporter)
{
    ARRAY_FREE_OWNING(&exporter->closed, path);
    buf_free(&exporter->path);
    strings_free(&exporter->linked);
    map_free(&exporter->first);
}

static int export_into(const struct tree *tree, int root, const char *destination,
                       struct progress *progress, struct error *error)
{
    AUTO(exporter_release)
    struct exporter exporter = {.tree = tree, .progress = progress, .root = root};
    int r = export_root(&exporter);
    if (r < 0) {
        error_format(error, r, "cannot export %s/%.300s", destination, buf_text(&exporter.path));
        entry_list(tree, area_root(AREA_PROJECT), 0, take_back, &root);
    }
    return r;
}

int transfer_export(const struct tree *tree, const char *destination, struct progress *progress,
                    struct error *error)
{
    bool made;
    AUTO_CLOSE int root = open_empty_directory(destination, &made, error);
    TRY(root);
    int r = export_into(tree, root, destination, progress, error);
    if (r < 0 && made)
        rmdir(destination);
    return host_hint_if_full(r, error);
}
