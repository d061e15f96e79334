#include "fs/transfer/retouch.h"

#include "fs/transfer/host.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

static void remove_user_xattrs(int fd)
{
    char names[XATTR_LIST_MAX];
    ssize_t size = flistxattr(fd, names, sizeof(names));
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
        if (starts_with(names + at, "user."))
            fremovexattr(fd, names + at);
}

int retouch_file(int fd, const struct tree *tree, file_id id)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    remove_user_xattrs(fd);
    int r = host_write_xattrs(tree, fd, id);
    TRY(r == -EACCES && S_ISDIR(inode.mode) ? 0 : r); /* one that is read-only keeps its own */
    return fchmod(fd, inode.mode & ALLPERMS) < 0 ||
                   futimens(fd, (struct timespec[]){inode.atime, inode.mtime}) < 0
               ? last_error()
               : 0;
}

static int set_times(int directory, const char *name, const struct inode *inode)
{
    struct timespec times[] = {inode->atime, inode->mtime};
    return utimensat(directory, name, times, AT_SYMLINK_NOFOLLOW) < 0 ? last_error() : 0;
}

int retouch_name(int directory, const char *name, const struct tree *tree, file_id id)
{
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    if (!S_ISLNK(inode.mode) &&
        fchmodat(directory, name, inode.mode & ALLPERMS, AT_SYMLINK_NOFOLLOW) < 0)
        return last_error();
    return set_times(directory, name, &inode);
}

/* A file with a name outside the directory is not ours to change. */
static int retouch_time(int root, const char *path, const struct tree *tree,
                        const struct inode *new)
{
    const char *name;
    struct inode old;
    struct stat status;
    TRY(path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, &old));
    AUTO_CLOSE int directory = host_open_parent(root, path, &name);
    TRY(directory);
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return last_error();
    return same_time(status.st_mtim, old.mtime) && status.st_nlink <= old.links
               ? set_times(directory, name, new)
               : 0;
}

static int retouch_path(int root, const char *path, const struct tree *old, const struct tree *new)
{
    struct inode inode;
    TRY(path_lookup(new, (struct tree_path){AREA_PROJECT, path}, &inode));
    if (!S_ISDIR(inode.mode))
        return retouch_time(root, path, old, &inode);
    AUTO_CLOSE int fd = host_open_directory(root, path);
    return fd < 0 ? fd : retouch_file(fd, new, inode.id);
}

/* The deepest come first, since a directory's mode may shut us out. */
int retouch_paths(int root, const struct tree *old, const struct tree *new, struct strings *paths,
                  const char **culprit)
{
    strings_sort_unique(paths);
    for (size_t i = paths->count; i-- > 0;) {
        *culprit = paths->items[i];
        int r = retouch_path(root, *culprit, old, new);
        TRY(is_missing_path(r) || r == -EPERM || r == -EACCES ? 0 : r);
    }
    return 0;
}

static bool make_readable(int root, const struct tree *tree, const char *path)
{
    const char *name;
    struct inode inode;
    struct stat status;
    AUTO_CLOSE int directory = host_open_parent(root, path, &name);
    if (directory < 0 || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool is_shared = !S_ISDIR(status.st_mode) && status.st_nlink > 1; /* perhaps with the outside */
    return (status.st_mode & needed) != needed &&
           path_lookup(tree, (struct tree_path){AREA_PROJECT, path}, &inode) == 0 &&
           (inode.mode & needed) == needed && !(is_shared && status.st_nlink > inode.links) &&
           fchmodat(directory, name, (status.st_mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           faccessat(directory, name, S_ISDIR(status.st_mode) ? R_OK | X_OK : R_OK, AT_EACCESS) ==
               0;
}

int retouch_make_readable(int root, const struct tree *tree, const char *path)
{
    bool changed = false;
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *part = strndup(path, (size_t)(end - path));
        if (!part)
            return -ENOMEM;
        changed |= make_readable(root, tree, part);
    }
    return changed;
}

void retouch_close_again(int root, const struct tree *old, const struct strings *paths)
{
    ARRAY_EACH (path, paths) {
        struct inode inode;
        if (path_lookup(old, (struct tree_path){AREA_PROJECT, *path}, &inode) < 0 ||
            !S_ISDIR(inode.mode) || inode.mode & S_IWUSR)
            continue;
        AUTO_CLOSE int fd = host_open_directory(root, *path);
        if (fd >= 0)
            fchmod(fd, inode.mode & ALLPERMS);
    }
}
