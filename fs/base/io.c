#include "fs/base/io.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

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
        ssize_t n = read_full(fd, out->data + out->length, step);
        TRY(n);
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
    AUTO_CLOSE int fd =
        openat(directory, staged.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? last_error() : write_all(fd, bytes, length);
    if (r == 0 && (fsync(fd) < 0 || renameat(directory, staged.data, directory, name) < 0 ||
                   fsync(directory) < 0))
        r = last_error();
    if (r < 0)
        unlinkat(directory, staged.data, 0);
    return r;
}

int open_resolving(int directory, const char *path, int flags, uint64_t resolve)
{
    struct open_how how = {.flags = (uint64_t)(flags | O_CLOEXEC), .resolve = resolve};
    int fd = (int)syscall(SYS_openat2, directory, *path ? path : ".", &how, sizeof(how));
    return fd < 0 ? last_error() : fd;
}

int memory_file(const void *bytes, size_t length)
{
    AUTO_CLOSE int fd = memfd_create("snapfs", MFD_CLOEXEC);
    TRY(fd < 0 ? last_error() : pwrite_all(fd, bytes, length, 0));
    return steal_fd(&fd);
}

int list_directory(int directory, struct buf *names)
{
    AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(closedirp) DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return last_error();
    steal_fd(&fd);
    for (struct dirent *entry; errno = 0, (entry = readdir(stream));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            TRY(strings_add(names, entry->d_name));
    if (errno)
        return last_error();
    strings_sort(names);
    return 0;
}

int make_directories(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return last_error();
    AUTO_FREE char *parent = strndup(path, (size_t)(slash - path));
    if (!parent)
        return -ENOMEM;
    TRY(make_directories(parent, mode));
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : last_error();
}

int open_empty_directory(const char *path, bool *made, struct error *error)
{
    *made = mkdir(path, 0700) == 0;
    if (!*made && errno != EEXIST)
        return FAIL_ERRNO(error, last_error(), "cannot make the directory %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct buf names = {0};
    int r = fd < 0 ? last_error() : list_directory(fd, &names);
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot use %s", path);
    if (names.length)
        return FAIL_HINT(error, -EEXIST, "name a new or empty directory", "%s is not empty", path);
    return steal_fd(&fd);
}

int remove_tree(int directory, const char *name)
{
    if (unlinkat(directory, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return last_error();
    fchmodat(directory, name, 0700, AT_SYMLINK_NOFOLLOW);
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return last_error();
    AUTO_STRINGS struct buf names = {0};
    TRY(list_directory(fd, &names));
    BUF_EACH (char *, child, &names)
        TRY(remove_tree(fd, *child));
    return unlinkat(directory, name, AT_REMOVEDIR) == 0 ? 0 : last_error();
}

bool path_is_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    if (strncmp(path, top, length) != 0)
        return false;
    return length == 0 || top[length - 1] == '/' || path[length] == '\0' || path[length] == '/';
}

union fd_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PASSED_FDS_MAX * sizeof(int))];
};

int send_with_fds(int socket, const void *bytes, size_t length, const int *fds, size_t count)
{
    union fd_control control = {.bytes = {0}};
    size_t size = count * sizeof(int);
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = count ? CMSG_SPACE(size) : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? last_error() : 0;
}

int receive_with_fds(int socket, void *bytes, size_t length, int flags, int *fds, size_t capacity)
{
    union fd_control control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(capacity * sizeof(int))};
    ssize_t n = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | flags);
    if (n != (ssize_t)length)
        return n < 0 ? last_error() : -EPROTO;
    if (!CMSG_FIRSTHDR(&message) || control.header.cmsg_type != SCM_RIGHTS)
        return 0;
    size_t size = control.header.cmsg_len - CMSG_LEN(0);
    memcpy(fds, CMSG_DATA(&control.header), size);
    return (int)(size / sizeof(int));
}

int send_with_fd(int socket, const void *bytes, size_t length, int fd)
{
    return send_with_fds(socket, bytes, length, &fd, fd >= 0);
}

int receive_with_fd(int socket, void *bytes, size_t length, int flags, int *fd)
{
    *fd = -1;
    TRY(receive_with_fds(socket, bytes, length, flags, fd, 1));
    return 0;
}

static int hand_over(int result, const int *ends, int *first, int *second)
{
    if (result < 0)
        return last_error();
    *first = ends[0];
    *second = ends[1];
    return 0;
}

int make_pipe(int *reader, int *writer)
{
    int ends[2];
    return hand_over(pipe2(ends, O_CLOEXEC), ends, reader, writer);
}

int make_packet_pair(int *ours, int *theirs)
{
    int ends[2];
    return hand_over(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), ends, ours,
                     theirs);
}

int close_others(int a, int b)
{
    int highest = a > b ? a : b;
    if (close_range((unsigned)(highest + 1), ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return last_error();
    int lowest = a + b - highest;
    if (highest > lowest + 1)
        close_range((unsigned)(lowest + 1), (unsigned)highest - 1, 0);
    if (lowest > 0)
        close_range(0, (unsigned)lowest - 1, 0);
    return 0;
}

uint64_t random_u64(void)
{
    uint64_t value = 0;
    while (getrandom(&value, sizeof(value), 0) < 0 && errno == EINTR)
        continue;
    return value;
}
