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

int close_all_but(const int *kept, size_t count)
{
    /* From the top down, so that the new table starts with few descriptors. */
    for (unsigned end = ~0U; end;) {
        unsigned first = 0;
        for (size_t i = 0; i < count; i++)
            if (kept[i] >= (int)first && (unsigned)kept[i] < end)
                first = (unsigned)kept[i] + 1;
        if (first < end && close_range(first, end - 1, CLOSE_RANGE_UNSHARE) < 0)
            return last_error();
        end = first ? first - 1 : 0;
    }
    return 0;
}
