#include "fs/base/channel.h"

#include "fs/base/buf.h"
#include "fs/base/bytes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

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
