/* Copying a file's content to the output, and from the input. */
#include "snapd/init/files.h"

#include "fs/base/io.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static char block[1024 * 1024];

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

/* Writes the `length` bytes that `block` has of the input, and then the rest. */
static int store_input(int fd, size_t length)
{
    TRY(write_all(fd, block, length));
    if (length < sizeof(block))
        return 0;
    fcntl(fd, F_SETFL, O_DIRECT); /* which saves a copy; FUSE and tmpfs need no alignment */
    return copy(STDIN_FILENO, fd);
}

/* After the record, a failure can only be told by the exit status. */
int content_print(const char *path)
{
    AUTO_CLOSE int fd = TRY(open_regular(path, O_RDONLY));
    TRY(record_print_file(path));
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

/*
 * Within the workspace this shares the data, and frees it behind so that it counts once against
 * --disk. To anywhere else, it is copied.
 */
static int move_data(int from, int to)
{
    off_t done = 0;
    for (ssize_t n; (n = copy_file_range(from, NULL, to, NULL, sizeof(block), 0)) > 0; done += n)
        fallocate(from, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, done, n);
    return copy(from, to);
}

/* What a file holds stays until all of the input has come, which waits in /tmp if it is large. */
static int overwrite(int fd, size_t length)
{
    if (length < sizeof(block))
        return ftruncate(fd, 0) < 0 ? last_error() : write_all(fd, block, length);
    char name[] = "/tmp/.upload-XXXXXX";
    AUTO_CLOSE int spool = mkostemp(name, O_CLOEXEC);
    if (spool < 0 || unlink(name) < 0)
        return last_error();
    TRY(store_input(spool, length));
    TRY(lseek(spool, 0, SEEK_SET) < 0 || ftruncate(fd, 0) < 0 ? last_error() : 0);
    return move_data(spool, fd);
}

int content_replace(const char *path, char **attributes)
{
    AUTO_CLOSE int fd = TRY(open_regular(path, O_WRONLY | O_CREAT));
    struct stat status;
    size_t length = (size_t)TRY(read_full(STDIN_FILENO, block, sizeof(block)));
    TRY(fstat(fd, &status) < 0 ? last_error()
        : status.st_size       ? overwrite(fd, length)
                               : store_input(fd, length));
    TRY(*attributes ? set_attributes(fd, *attributes, attributes + 1) : 0);
    return close(steal_fd(&fd)) < 0 ? last_error() : 0;
}
