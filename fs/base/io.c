#include "fs/base/io.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* An offset of -1 means the descriptor's own position. */
static int write_from(int fd, const char *bytes, size_t length, off_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t n = offset < 0 ? write(fd, bytes + done, length - done)
                               : pwrite(fd, bytes + done, length - done, offset + (off_t)done);
        if (n < 0 && errno == EAGAIN) /* an inherited descriptor may be non-blocking */
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (n < 0 && errno != EINTR)
            return last_error();
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

static ssize_t read_from(int fd, char *bytes, size_t length, off_t offset)
{
    size_t done = 0;
    while (done < length) {
        ssize_t n = offset < 0 ? read(fd, bytes + done, length - done)
                               : pread(fd, bytes + done, length - done, offset + (off_t)done);
        if (n == 0)
            break;
        if (n < 0 && errno != EINTR)
            return last_error();
        done += n > 0 ? (size_t)n : 0;
    }
    return (ssize_t)done;
}

int write_all(int fd, const void *bytes, size_t length)
{
    return write_from(fd, bytes, length, -1);
}

int pwrite_all(int fd, const void *bytes, size_t length, uint64_t offset)
{
    return write_from(fd, bytes, length, (off_t)offset);
}

ssize_t read_full(int fd, void *bytes, size_t length)
{
    return read_from(fd, bytes, length, -1);
}

ssize_t pread_full(int fd, void *bytes, size_t length, uint64_t offset)
{
    return read_from(fd, bytes, length, (off_t)offset);
}

int read_rest(int fd, struct buf *out)
{
    const size_t step = 4096;
    for (;;) {
        TRY(buf_reserve(out, step));
        ssize_t n = TRY(read_full(fd, out->data + out->length, step));
        buf_resize(out, out->length + (size_t)n);
        if ((size_t)n < step)
            return 0;
    }
}

int read_file(int directory, const char *path, struct buf *out)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? last_error() : read_rest(fd, out);
}

int write_setting(int directory, const char *path, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    AUTO_CLOSE int fd = openat(directory, path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? last_error() : write_all(fd, text, strlen(text));
}

int replace_file(int directory, const char *name, const void *bytes, size_t length)
{
    AUTO_BUF struct buf staged = {0};
    TRY(buf_printf(&staged, "%s.new", name));
    unlinkat(directory, staged.data, 0); /* it may be a symlink */
    AUTO_CLOSE int fd =
        openat(directory, staged.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? last_error() : write_all(fd, bytes, length);
    if (r == 0 && (fsync(fd) < 0 || renameat(directory, staged.data, directory, name) < 0 ||
                   fsync(directory) < 0))
        r = last_error();
    if (r < 0)
        unlinkat(directory, staged.data, 0);
    return r;
}

int memory_file(const void *bytes, size_t length)
{
    AUTO_CLOSE int fd = memfd_create("snapfs", MFD_CLOEXEC);
    TRY(fd < 0 ? last_error() : pwrite_all(fd, bytes, length, 0));
    return steal_fd(&fd);
}
