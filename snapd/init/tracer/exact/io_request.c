#include "snapd/init/tracer/exact/io_request.h"

#include <sys/socket.h>
#include <sys/syscall.h>

static bool read_parts(struct exact *exact, const struct task *task, uint64_t address,
                       uint64_t count, struct io_request *out)
{
    out->count = count;
    return count <= UIO_MAXIOV &&
           task_read(exact, task, address, out->parts, count * sizeof(*out->parts));
}

bool io_request_parse(struct exact *exact, const struct task *task, struct io_request *out)
{
    uint64_t call = task_call(task), second = task_argument(task, 1),
             third = task_argument(task, 2);
    struct msghdr message;
    out->flags = 0;
    out->count = 1;
    *out->parts = (struct iovec){(void *)second, third}; /* NOLINT(performance-no-int-to-ptr) */
    switch (call) {
    case SYS_readv:
    case SYS_writev:
        return read_parts(exact, task, second, third, out);
    case SYS_recvmsg:
    case SYS_sendmsg:
        out->flags = (int)third;
        return task_read(exact, task, second, &message, sizeof(message)) &&
               (call == SYS_recvmsg || !message.msg_name) && !message.msg_controllen &&
               read_parts(exact, task, (uintptr_t)message.msg_iov, message.msg_iovlen, out);
    case SYS_recvfrom:
    case SYS_sendto:
        out->flags = (int)task_argument(task, 3);
        return call == SYS_recvfrom || !task_argument(task, 4);
    default:
        return call == SYS_read || call == SYS_write;
    }
}

uint64_t io_request_size(const struct io_request *request)
{
    uint64_t size = 0;
    for (size_t i = 0; i < request->count; i++)
        size += min_u64(request->parts[i].iov_len, INT32_MAX);
    return size;
}

static size_t copy(struct exact *exact, const struct task *task, struct io_request *request,
                   char *bytes, size_t most, bool to_task)
{
    size_t length = 0;
    for (struct iovec *part = request->parts;
         part < request->parts + request->count && length < most; part++) {
        size_t size = min_u64(part->iov_len, most - length);
        uint64_t address = (uintptr_t)part->iov_base;
        if (size && !(to_task ? task_write(exact, task, address, bytes + length, size)
                              : task_read(exact, task, address, bytes + length, size)))
            break;
        *part = (struct iovec){(char *)part->iov_base + size, part->iov_len - size};
        length += size;
    }
    return length;
}

size_t io_request_gather(struct exact *exact, const struct task *task, struct io_request *request,
                         char *bytes, size_t room)
{
    return copy(exact, task, request, bytes, room, false);
}

size_t io_request_scatter(struct exact *exact, const struct task *task, struct io_request *request,
                          char *bytes, size_t length)
{
    return copy(exact, task, request, bytes, length, true);
}

static void clear_int(struct exact *exact, const struct task *task, uint64_t address)
{
    task_write(exact, task, address, &(int){0}, sizeof(int));
}

void io_request_end_receive(struct exact *exact, const struct task *task)
{
    if (task_call(task) == SYS_recvfrom && task_argument(task, 4))
        clear_int(exact, task, task_argument(task, 5));
    if (task_call(task) != SYS_recvmsg)
        return;
    clear_int(exact, task, task_argument(task, 1) + offsetof(struct msghdr, msg_namelen));
    clear_int(exact, task, task_argument(task, 1) + offsetof(struct msghdr, msg_flags));
}
