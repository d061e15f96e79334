#include "snapd/init/files.h"

#include "fs/base/directory.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static char block[1024 * 1024];

/* Makes a path absolute, with ~ for the home. A ".." stays, as a symlink may precede it. */
static int resolve(const char *path, struct buf *out)
{
    bool in_home = path_is_within(path, "~");
    AUTO_FREE char *here = getcwd(NULL, 0);
    const char *base = *path == '/' ? "" : in_home ? getenv("HOME") : here;
    AUTO_BUF struct buf joined = {0};
    TRY(buf_printf(&joined, "%s/%s", base ?: "", path + in_home));
    for (char *rest = joined.data, *name; (name = strsep(&rest, "/"));)
        TRY(*name && strcmp(name, ".") != 0 ? buf_printf(out, "/%s", name) : 0);
    return out->length ? 0 : buf_printf(out, "/");
}

static int make_parents(const char *path)
{
    AUTO_FREE char *parent = strndup(path, (size_t)(strrchr(path, '/') - path) ?: 1);
    int r = parent ? make_directories(parent, 0777) : -ENOMEM;
    return r == -EEXIST ? -ENOTDIR : r;
}

static int do_stat(const char *path, char **more)
{
    (void)more;
    AUTO_BUF struct buf record = {0};
    return record_describe(&record, path) ?: record_print(&record);
}

static int list(const char *path, long depth)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    TRY(directory < 0 ? last_error() : list_directory(directory, &names));
    close_fd(&directory);
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf child = {0};
        struct stat status;
        TRY(buf_printf(&child, "%s/%s", path[1] ? path : "", *name));
        TRY(ok_if_missing(do_stat(child.data, NULL)));
        if (depth > 1 && lstat(child.data, &status) == 0 && S_ISDIR(status.st_mode)) {
            int r = list(child.data, depth - 1);
            TRY(r == -EACCES ? 0 : ok_if_missing(r));
        }
    }
    return 0;
}

static int do_list(const char *path, char **more)
{
    return list(path, *more ? strtol(*more, NULL, 10) : 1);
}

static int do_mkdir(const char *path, char **more)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? -EEXIST : -ENOTDIR;
    return make_directories(path, 0777) ?: do_stat(path, more);
}

static int do_move(const char *path, char **more)
{
    AUTO_BUF struct buf destination = {0};
    TRY(*more ? resolve(*more, &destination) : -EINVAL);
    TRY(lstat(path, &(struct stat){0}) < 0 ? last_error() : make_parents(destination.data));
    return rename(path, destination.data) < 0 ? last_error() : do_stat(destination.data, more);
}

static int do_remove(const char *path, char **more)
{
    (void)more;
    return path[1] ? ok_if_missing(remove_tree(AT_FDCWD, path)) : -EINVAL;
}

/* Opening a pipe must not wait for its other end. */
static int open_regular(const char *path, int flags)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 || fstat(fd, &status) < 0)
        return last_error();
    return S_ISREG(status.st_mode) ? steal_fd(&fd) : S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
}

static int copy(int from, int to)
{
    fcntl(from, F_SETPIPE_SZ, sizeof(block));
    fcntl(to, F_SETPIPE_SZ, sizeof(block));
    for (ssize_t n; (n = TRY(read_full(from, block, sizeof(block)))) > 0;)
        TRY(write_all(to, block, (size_t)n));
    return 0;
}

/* After the record, a failure can only be told by the exit status. */
static int do_read(const char *path, char **more)
{
    AUTO_CLOSE int fd = TRY(open_regular(path, O_RDONLY));
    TRY(do_stat(path, more));
    if (copy(fd, STDOUT_FILENO) < 0)
        _exit(1);
    return 0;
}

/* Replaces the attributes whose names start with `prefix`. */
static int set_attributes(int fd, const char *prefix, char **settings)
{
    ssize_t total = flistxattr(fd, block, XATTR_LIST_MAX);
    for (const char *name = block; name - block < total; name += strlen(name) + 1)
        if (starts_with(name, prefix) && fremovexattr(fd, name) < 0)
            return last_error();
    for (; *settings; settings++) {
        AUTO_BUF struct buf name = {0};
        const char *sign = strchr(*settings, '=');
        TRY(sign ? buf_printf(&name, "%s%.*s", prefix, (int)(sign - *settings), *settings)
                 : -EINVAL);
        if (fsetxattr(fd, name.data, sign + 1, strlen(sign + 1), 0) < 0)
            return last_error();
    }
    return 0;
}

/* What a file holds stays until all of the input has come, which waits in /tmp if it is large. */
static int overwrite(int fd)
{
    size_t length = (size_t)TRY(read_full(STDIN_FILENO, block, sizeof(block)));
    if (length < sizeof(block))
        return ftruncate(fd, 0) < 0 ? last_error() : write_all(fd, block, length);
    char name[] = "/tmp/.upload-XXXXXX";
    AUTO_CLOSE int spool = mkostemp(name, O_CLOEXEC);
    if (spool < 0 || unlink(name) < 0)
        return last_error();
    TRY(write_all(spool, block, length) ?: copy(STDIN_FILENO, spool));
    TRY(lseek(spool, 0, SEEK_SET) < 0 || ftruncate(fd, 0) < 0 ? last_error() : 0);
    /* Within the workspace this shares the data. To anywhere else, it is copied. */
    while (copy_file_range(spool, NULL, fd, NULL, INT_MAX, 0) > 0)
        continue;
    return copy(spool, fd);
}

static int do_write(const char *path, char **more)
{
    TRY(make_parents(path));
    AUTO_CLOSE int fd = TRY(open_regular(path, O_WRONLY | O_CREAT));
    struct stat status;
    TRY(fstat(fd, &status) < 0 ? last_error()
        : status.st_size       ? overwrite(fd)
                               : copy(STDIN_FILENO, fd));
    TRY(*more ? set_attributes(fd, *more, more + 1) : 0);
    return close(steal_fd(&fd)) < 0 ? last_error() : do_stat(path, more);
}

static int do_watch(const char *path, char **more)
{
    return files_watch(path, *more && strcmp(*more, "recursive") == 0);
}

static int do_usage(const char *path, char **more)
{
    (void)more;
    return files_usage(path);
}

static int perform(const char *name, const char *path, char **more)
{
    static const struct {
        const char *name;
        int (*perform)(const char *path, char **more);
    } operations[] = {{"stat", do_stat},   {"list", do_list},     {"mkdir", do_mkdir},
                      {"move", do_move},   {"remove", do_remove}, {"read", do_read},
                      {"write", do_write}, {"watch", do_watch},   {"usage", do_usage}};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strcmp(operations[i].name, name) == 0)
            return operations[i].perform(path, more);
    return -ENOSYS;
}

int files_main(char **arguments)
{
    AUTO_BUF struct buf path = {0}, record = {0};
    int r = arguments[0] && arguments[1] ? resolve(arguments[1], &path) : -EINVAL;
    r = r ?: perform(arguments[0], path.data, arguments + 2);
    if (r < 0 && record_add(&record, "errno", "%d", -r) == 0 &&
        record_add(&record, "path", "%s", buf_text(&path)) == 0)
        record_print(&record);
    return r < 0;
}
