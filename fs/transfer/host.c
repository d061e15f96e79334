#include "fs/transfer/host.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/base/hex.h"
#include "fs/base/io.h"
#include "fs/base/open_files.h"
#include "fs/tree/extent.h"
#include "fs/tree/file.h"
#include "fs/tree/xattr.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

bool host_is_staged(const char *name)
{
    if (!starts_with(name, STAGED_PREFIX))
        return false;
    const char *token = name + strlen(STAGED_PREFIX);
    size_t length = strspn(token, HEX_DIGITS);
    return length == 2 * sizeof(uint64_t) && token[length] == '-';
}

static int open_beneath(int directory, const char *path)
{
    int fd = open_resolving(directory, path, O_RDONLY | O_DIRECTORY,
                            RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    return fd == -ELOOP ? -ENOTDIR : fd;
}

int host_open_directory(int root, const char *path)
{
    if (strnlen(path, PATH_MAX) < PATH_MAX)
        return open_beneath(root, path);
    const char *cut = path + PATH_MAX - 1;
    while (cut > path && *cut != '/')
        cut--;
    AUTO_FREE char *first = cut > path ? strndup(path, (size_t)(cut - path)) : NULL;
    AUTO_CLOSE int fd = first ? open_beneath(root, first) : -ENAMETOOLONG;
    return fd < 0 ? fd : host_open_directory(fd, cut + 1);
}

int host_open_parent(int root, const char *path, const char **name)
{
    AUTO_BUF struct buf parent = {0};
    TRY(path_split(path, &parent, name));
    return host_open_directory(root, buf_text(&parent));
}

int host_open_file(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? last_error() : fd;
}

/* A server in another user's name shows nothing else of itself. */
static pid_t named_live_process(int fd)
{
    char text[16] = "";
    long pid = pread_full(fd, text, sizeof(text) - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
    return pid > 1 && pid <= INT_MAX && (kill((pid_t)pid, 0) == 0 || errno == EPERM) ? (pid_t)pid
                                                                                     : 0;
}

pid_t host_find_user(int root, const char *path)
{
    const char *name = ".";
    AUTO_CLOSE int directory =
        *path ? host_open_parent(root, path, &name) : host_open_directory(root, path);
    AUTO_CLOSE int fd = directory < 0 ? -1 : host_open_file(directory, name);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    bool is_locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    pid_t pid = is_locked && lock.l_pid > 0          ? lock.l_pid
                : glob_matches("*.pid", name, false) ? named_live_process(fd)
                                                     : 0;
    pid = pid ?: file_is_open_elsewhere(status.st_dev, status.st_ino);
    return pid > 0 ? pid : is_locked ? UNKNOWN_PROCESS : 0;
}

static int same_target(int directory, const char *name, const struct tree *tree, file_id id)
{
    char target[PATH_MAX];
    AUTO_BUF struct buf stored = {0};
    TRY(file_read_link(tree, id, &stored));
    ssize_t length = readlinkat(directory, name, target, sizeof(target));
    return length == (ssize_t)stored.length && memcmp(target, stored.data, stored.length) == 0;
}

static int same_data(int directory, const char *name, const struct tree *tree,
                     const struct inode *inode)
{
    AUTO_CLOSE int fd = host_open_file(directory, name);
    TRY(fd);
    host_expose_mapped_writes(fd);
    char ours[WINDOW], theirs[WINDOW];
    for (uint64_t at = 0; at < inode->size; at += WINDOW) {
        ssize_t n = TRY(file_read(tree, inode->id, at, ours, WINDOW));
        if (pread_full(fd, theirs, WINDOW, at) != n || memcmp(ours, theirs, (size_t)n) != 0)
            return 0;
    }
    return 1;
}

int host_matches(int directory, const char *name, const struct stat *status,
                 const struct tree *tree, const struct inode *inode)
{
    if ((status->st_mode ^ inode->mode) & (S_IFMT | ACCESSPERMS))
        return 0;
    if (S_ISLNK(inode->mode))
        return same_target(directory, name, tree, inode->id);
    if (!S_ISREG(inode->mode))
        return 1;
    return (uint64_t)status->st_size == inode->size ? same_data(directory, name, tree, inode) : 0;
}

static int64_t time_lag(struct timespec time)
{
    return time.tv_nsec ? FINE_TIME_LAG : COARSE_TIME_LAG;
}

/* A time that lies further ahead is another clock's, and no wait would help. */
void host_await_new_time(const struct stat *status)
{
    struct timespec now = clock_now(), then = status->st_ctim;
    if (then.tv_sec > now.tv_sec || then.tv_sec < now.tv_sec - COARSE_TIME_LAG / SECOND)
        return;
    int64_t age = clock_nanoseconds(now) - clock_nanoseconds(then);
    if (age <= time_lag(then))
        clock_sleep(time_lag(then) - age + MICROSECOND);
}

bool host_times_tell(int fd)
{
    struct statfs status;
    return fstatfs(fd, &status) < 0 ||
           (status.f_type != TMPFS_MAGIC && status.f_type != RAMFS_MAGIC);
}

/*
 * The kernel grants a read lease only while nobody has the file open for writing, and only to its
 * owner. Should a writer come in that instant, the signal that says so is one that is ignored.
 */
void host_expose_mapped_writes(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        fcntl(fd, F_SETLEASE, F_UNLCK);
    else if (errno == EAGAIN)
        fdatasync(fd);
    else
        sync_file_range(fd, 0, 0,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER);
}

/* A file that was changed just before it was read can change again and keep its times. */
bool host_is_unchanged(const struct earlier_import *earlier, const struct stat *status,
                       const struct inode *inode)
{
    struct timespec limit = clock_timespec(earlier->began - time_lag(inode->ctime));
    bool settled = clock_compare(inode->ctime, limit) < 0;
    return settled && status->st_mode == inode->mode && (uint64_t)status->st_size == inode->size &&
           same_time(status->st_mtim, inode->mtime) && same_time(status->st_ctim, inode->ctime);
}

int host_write_data(int fd, const struct tree *tree, const struct inode *inode,
                    struct progress *progress)
{
    char window[WINDOW];
    uint64_t at = 0, end = 0;
    while (end < inode->size) {
        int r = file_seek(tree, inode->id, end, SEEK_DATA, &at);
        if (r == -ENXIO)
            break;
        TRY(r);
        TRY(file_seek(tree, inode->id, at, SEEK_HOLE, &end));
        while (at < end) {
            ssize_t n =
                file_read(tree, inode->id, at, window, min_u64(end - at, WINDOW - at % WINDOW));
            TRY(n ?: -EBADMSG);
            TRY(pwrite_all(fd, window, (size_t)n, at));
            TRY(progress_add(progress, 0, (uint64_t)n));
            at += (uint64_t)n;
        }
    }
    return at == inode->size || ftruncate(fd, (off_t)inode->size) == 0 ? 0 : last_error();
}

mode_t host_export_mode(const struct inode *inode, struct progress *progress)
{
    mode_t dropped = S_ISREG(inode->mode) ? inode->mode & (S_ISUID | S_ISGID) : 0;
    progress->setuid += dropped != 0;
    return inode->mode & ~dropped;
}

int host_export_xattrs(const struct tree *tree, file_id id, struct strings *names)
{
    AUTO_BUF struct buf all = {0};
    TRY(xattr_list(tree, id, &all));
    for (size_t at = 0; at < all.length; at += strlen(all.data + at) + 1)
        if (starts_with(all.data + at, "user."))
            TRY(strings_add(names, all.data + at));
    return 0;
}

int host_write_xattrs(const struct tree *tree, int fd, file_id id)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(host_export_xattrs(tree, id, &names));
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf value = {0};
        TRY(xattr_get(tree, id, *name, &value));
        if (fsetxattr(fd, *name, value.data, value.length, 0) < 0 && errno != ENOTSUP)
            return last_error();
    }
    return 0;
}

/* NFS has no RENAME_NOREPLACE, and a link does the same. */
int host_rename_new(int from_directory, const char *from, int to_directory, const char *to)
{
    if (renameat2(from_directory, from, to_directory, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL || linkat(from_directory, from, to_directory, to, 0) < 0)
        return last_error();
    return unlinkat(from_directory, from, 0) < 0 ? last_error() : 0;
}
