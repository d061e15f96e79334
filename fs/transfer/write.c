/*
 * Invariants:
 * - Every name is reached from the root's descriptor through no symlink, and no existing file is
 *   opened for writing, so nothing outside the directory changes, even by a hard link.
 * - All new content is on the disk, under staged names, before the first of the user's names
 *   changes. So a full disk changes nothing, and after a crash each file is whole, old or new.
 * - A file is replaced or removed only if its content is the expected one. It is moved aside
 *   atomically and looked at again, and put back if it was saved between the look and the move.
 */
#include "fs/transfer/write.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/random.h"
#include "fs/base/thread.h"
#include "fs/transfer/host.h"
#include "fs/transfer/retouch.h"
#include "fs/tree/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/xattr.h>

enum {
    DISPLACED_LIMIT = 256,
    SYNC_EACH_LIMIT = 64 /* files; for more, one flush of the filesystem is quicker */
};

struct staged_name {
    char text[sizeof(STAGED_PREFIX) + 40];
};

static struct staged_name staged_name(const struct host_write *write,
                                      const struct host_change *change)
{
    struct staged_name name;
    snprintf(name.text, sizeof(name.text), STAGED_PREFIX "%016" PRIx64 "-%td", write->token,
             change - write->changes.items);
    return name;
}

static bool is_file(const struct inode_summary *file)
{
    return file->mode && !S_ISDIR(file->mode);
}

static int open_stage(const struct host_write *write, const struct host_change *change)
{
    AUTO_FREE char *path = strndup(change->path, change->staged_in);
    return path ? host_open_directory(write->root, path) : -ENOMEM;
}

/* The nearest directory above the file that exists: it is on the same filesystem. */
static int choose_stage(const struct host_write *write, struct host_change *change)
{
    change->staged_in = strlen(change->path);
    for (;;) {
        const char *slash = memrchr(change->path, '/', change->staged_in);
        change->staged_in = slash ? (size_t)(slash - change->path) : 0;
        int fd = open_stage(write, change);
        if (!slash || (fd != -ENOENT && fd != -ENOTDIR))
            return fd;
    }
}

static int check_writable(const struct host_write *write, int directory)
{
    struct stat status;
    if (faccessat(directory, ".", W_OK, AT_EACCESS) == 0)
        return 0;
    int r = last_error();
    return write->exact && r == -EACCES && fstat(directory, &status) == 0 &&
                   fchmod(directory, (status.st_mode & ALLPERMS) | S_IRWXU) == 0
               ? 0
               : r;
}

static int check_old(const struct host_write *write, const struct host_change *change,
                     int directory, const char *name, struct stat *status)
{
    if (fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? -ESTALE : last_error();
    if (TRY(host_matches(directory, name, status, write->old, INODE_OF(change->old))))
        return 0;
    /* The scan passes over a file that it cannot read, so that one would differ at every try. */
    return S_ISREG(status->st_mode) && faccessat(directory, name, R_OK, AT_EACCESS) < 0 &&
                   errno == EACCES
               ? -EACCES
               : -ESTALE;
}

/* A directory that gives way to a file must hold nothing that the scan left out. */
static int check_emptied(const struct host_write *write, const struct host_change *change)
{
    struct inode new;
    int r = path_lookup(write->new, (struct tree_path){AREA_PROJECT, change->path}, &new);
    if (r < 0 && r != -ENOTDIR)
        return ok_if_missing(r);
    AUTO_CLOSE int fd = host_open_directory(write->root, change->path);
    if (fd < 0)
        return is_missing_path(fd) ? -ESTALE : fd;
    AUTO_STRINGS struct strings names = {0};
    TRY(list_directory(fd, &names));
    return strings_count(&names) > change->old.size ? -ENOTEMPTY : 0;
}

/* A new name must be free, unless the old tree has something there, which goes first. */
static int check_change(const struct host_write *write, const struct host_change *change)
{
    const char *name;
    struct stat status;
    struct inode old;
    AUTO_CLOSE int directory = host_open_parent(write->root, change->path, &name);
    if (is_missing_path(directory))
        return is_file(&change->old) ? -ESTALE : 0;
    TRY(directory);
    TRY(check_writable(write, directory));
    if (is_file(&change->old))
        return check_old(write, change, directory, name, &status);
    if (S_ISDIR(change->old.mode))
        return check_emptied(write, change);
    bool taken = is_file(&change->new) &&
                 fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 path_lookup(write->old, (struct tree_path){AREA_PROJECT, change->path}, &old) < 0;
    return taken ? -ESTALE : 0;
}

/* Access lists and labels belong to the place. Capabilities belong to the old program. */
static void inherit_xattrs(int from, int to)
{
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(from, names, sizeof(names));
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t length = fgetxattr(from, names + at, value, sizeof(value));
        if (length >= 0 && strcmp(names + at, "security.capability") != 0)
            fsetxattr(to, names + at, value, (size_t)length, 0);
    }
}

/* Only root can give a file away; for anybody else this sets the group at most. */
static void inherit_owner(int model, int directory, const char *name)
{
    struct stat status;
    if (fstat(model, &status) == 0 &&
        fchownat(directory, name, geteuid() ? (uid_t)-1 : status.st_uid, status.st_gid,
                 AT_SYMLINK_NOFOLLOW) < 0)
        errno = 0;
}

static int stage_regular(const struct host_write *write, const struct host_change *change,
                         int directory, const char *name)
{
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return last_error();
    TRY(host_write_data(fd, write->new, INODE_OF(change->new), write->progress));
    AUTO_CLOSE int old =
        S_ISREG(change->old.mode)
            ? host_open_file(directory, change->path + change->staged_in + !!change->staged_in)
            : -1;
    if (old >= 0)
        inherit_xattrs(old, fd);
    if (old >= 0 || geteuid() == 0)
        inherit_owner(old >= 0 ? old : directory, directory, name);
    if (write->exact)
        TRY(retouch_file(fd, write->new, change->new.id));
    else if (fchmod(fd, change->new.mode &ACCESSPERMS) < 0)
        return last_error();
    return write->changes.count <= SYNC_EACH_LIMIT && fsync(fd) < 0 ? last_error() : 0;
}

static int stage_other(const struct host_write *write, const struct host_change *change,
                       int directory, const char *name)
{
    AUTO_BUF struct buf target = {0};
    TRY(S_ISLNK(change->new.mode) ? file_read_link(write->new, change->new.id, &target) : 0);
    if ((S_ISLNK(change->new.mode) ? symlinkat(buf_text(&target), directory, name)
                                   : mkfifoat(directory, name, 0600)) < 0)
        return last_error();
    if (geteuid() == 0)
        inherit_owner(directory, directory, name);
    return write->exact ? retouch_name(directory, name, write->new, change->new.id) : 0;
}

struct link_search {
    const struct host_write *write;
    const struct inode *file;
    int directory;
    const char *name;
};

/* Returns 1 after linking to this name of the file, if the directory has it already. */
static int link_to_unchanged(void *context, const struct entry *entry)
{
    const struct link_search *search = context;
    const struct host_write *write = search->write;
    AUTO_BUF struct buf path = {0};
    struct inode old;
    struct stat status;
    const char *name;
    TRY(path_of_entry(write->new, entry, &path));
    if (path_lookup(write->old, (struct tree_path){AREA_PROJECT, path.data}, &old) < 0 ||
        !inode_is_same(&old, search->file))
        return 0;
    AUTO_CLOSE int directory = host_open_parent(write->root, path.data, &name);
    return directory >= 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           host_matches(directory, name, &status, write->new, search->file) > 0 &&
           linkat(directory, name, search->directory, search->name, 0) == 0;
}

/* Returns 1 if the file has been staged as a link to another of its names. */
static int stage_link(struct host_write *write, const struct host_change *change, int directory,
                      const char *name)
{
    struct inode file;
    TRY(inode_get(write->new, change->new.id, &file));
    if (file.links < 2)
        return 0;
    uint64_t first = map_get(&write->first_names, file.id);
    if (!first)
        return map_set(&write->first_names, file.id, (uint64_t)(change - write->changes.items) + 1)
                   ?: entry_list_links(write->new, file.id, link_to_unchanged,
                                       &(struct link_search){write, &file, directory, name});
    const struct host_change *other = &write->changes.items[first - 1];
    AUTO_CLOSE int stage = open_stage(write, other);
    TRY(stage);
    return linkat(stage, staged_name(write, other).text, directory, name, 0) < 0 ? last_error() : 1;
}

static int stage_change(struct host_write *write, struct host_change *change)
{
    AUTO_CLOSE int directory = choose_stage(write, change);
    TRY(directory);
    struct staged_name name = staged_name(write, change);
    if (write->exact &&
        TRY(check_writable(write, directory) ?: stage_link(write, change, directory, name.text)))
        return 0;
    return (S_ISREG(change->new.mode) ? stage_regular : stage_other)(write, change, directory,
                                                                     name.text);
}

static int sync_many(const struct host_write *write)
{
    return write->changes.count > SYNC_EACH_LIMIT && syncfs(write->root) < 0 ? last_error() : 0;
}

int host_write_stage(struct host_write *write)
{
    write->token = random_u64();
    while (write->staged < write->changes.count) {
        struct host_change *change = &write->changes.items[write->staged++];
        write->culprit = change->path;
        if (is_file(&change->new))
            TRY(stage_change(write, change));
        TRY(progress_add(write->progress, 1, 0));
    }
    TRY(sync_many(write));
    ARRAY_EACH (change, &write->changes) {
        write->culprit = change->path;
        TRY(check_change(write, change));
    }
    return 0;
}

static bool is_still(int directory, const char *name, const struct stat *seen)
{
    struct stat now;
    return fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) == 0 && now.st_ino == seen->st_ino &&
           now.st_size == seen->st_size && same_time(now.st_mtim, seen->st_mtim);
}

static int close_one(void *descriptors, size_t index)
{
    close(((int *)descriptors)[index]);
    return 0;
}

static void free_displaced(struct host_write *write)
{
    parallel_for_waiting(write->displaced.count, close_one, write->displaced.items);
    write->displaced.count = 0;
}

/*
 * Freeing a file's blocks can wait for the disk, as with the mount option `discard`. That happens
 * when its last descriptor is closed, so many files can wait at once.
 */
static void unlink_displaced(struct host_write *write, int directory, const char *name)
{
    AUTO_CLOSE int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    unlinkat(directory, name, 0);
    if (fd >= 0 && ARRAY_PUSH(&write->displaced, fd) == 0)
        steal_fd(&fd);
    if (write->displaced.count == DISPLACED_LIMIT)
        free_displaced(write);
}

static int replace(struct host_write *write, int directory, const char *name, const char *staged,
                   const struct stat *seen)
{
    if (renameat2(directory, staged, directory, name, RENAME_EXCHANGE) < 0) {
        if (errno != EINVAL) /* which NFS gives */
            return last_error();
        if (!is_still(directory, name, seen))
            return -ESTALE;
        return renameat(directory, staged, directory, name) < 0 ? last_error() : 0;
    }
    if (!is_still(directory, staged, seen))
        return renameat2(directory, staged, directory, name, RENAME_EXCHANGE) < 0 ? last_error()
                                                                                  : -ESTALE;
    unlink_displaced(write, directory, staged);
    return 0;
}

static int discard(struct host_write *write, int directory, const char *name, const char *aside,
                   const struct stat *seen)
{
    if (renameat(directory, name, directory, aside) < 0)
        return last_error();
    if (!is_still(directory, aside, seen))
        return host_rename_new(directory, aside, directory, name) ?: -ESTALE;
    unlink_displaced(write, directory, aside);
    return 0;
}

static int make_directory(int directory, const char *name, mode_t mode)
{
    if (mkdirat(directory, name, 0700) < 0)
        return errno == EEXIST ? 0 : last_error();
    AUTO_CLOSE int fd = host_open_directory(directory, name);
    struct stat status;
    TRY(fd);
    if (geteuid() == 0)
        inherit_owner(directory, directory, name);
    return fstat(fd, &status) < 0 ||
                   fchmod(fd, (status.st_mode & S_ISGID) | (mode & ACCESSPERMS) | S_IRWXU) < 0
               ? last_error()
               : 0;
}

static int make_change(struct host_write *write, const struct host_change *change, int directory,
                       const char *name)
{
    struct staged_name staged = staged_name(write, change);
    struct stat seen;
    if (S_ISDIR(change->new.mode))
        return make_directory(directory, name, change->new.mode);
    if (S_ISDIR(change->old.mode)) {
        free_displaced(write);                   /* NFS keeps a name for each until then */
        unlinkat(directory, name, AT_REMOVEDIR); /* stays if something was put there */
        return 0;
    }
    if (!change->old.mode) {
        AUTO_CLOSE int stage = open_stage(write, change);
        return stage < 0 ? stage : host_rename_new(stage, staged.text, directory, name);
    }
    TRY(check_old(write, change, directory, name, &seen));
    return (change->new.mode ? replace : discard)(write, directory, name, staged.text, &seen);
}

static int commit_change(struct host_write *write, const struct host_change *change)
{
    const char *name;
    AUTO_CLOSE int directory = host_open_parent(write->root, change->path, &name);
    int r = directory < 0 ? directory : make_change(write, change, directory, name);
    return is_missing_path(r) || r == -EEXIST ? -ESTALE : r;
}

static void sync_directories(const struct host_write *write)
{
    for (size_t i = 0; i < write->done && write->changes.count <= SYNC_EACH_LIMIT; i++) {
        const char *name;
        AUTO_CLOSE int directory =
            host_open_parent(write->root, write->changes.items[i].path, &name);
        if (directory >= 0)
            fsync(directory);
    }
}

int host_write_commit(struct host_write *write)
{
    int r = 0;
    while (r == 0 && write->done < write->changes.count) {
        write->culprit = write->changes.items[write->done].path;
        r = commit_change(write, &write->changes.items[write->done]);
        write->done += r == 0;
    }
    free_displaced(write);
    if (r == 0)
        r = retouch_paths(write->root, write->old, write->new, &write->retouched, &write->culprit);
    sync_directories(write);
    int synced = sync_many(write);
    return r ?: synced;
}

void host_write_release(struct host_write *write)
{
    for (size_t i = write->done; i < write->staged; i++) {
        const struct host_change *change = &write->changes.items[i];
        AUTO_CLOSE int stage = is_file(&change->new) ? open_stage(write, change) : -1;
        if (stage >= 0)
            unlinkat(stage, staged_name(write, change).text, 0);
    }
    if (write->done < write->changes.count)
        retouch_close_again(write->root, write->old, &write->retouched);
    ARRAY_FREE(&write->changes);
    ARRAY_FREE(&write->displaced);
    strings_free(&write->retouched);
    map_free(&write->first_names);
}

void host_write_sweep(int root, const struct strings *paths, int64_t before)
{
    ARRAY_EACH (path, paths) {
        const char *name;
        struct stat status;
        AUTO_CLOSE int directory = host_open_parent(root, *path, &name);
        if (directory >= 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            clock_nanoseconds(status.st_ctim) < before)
            unlinkat(directory, name, 0);
    }
}
