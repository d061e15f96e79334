/*
 * How much TCP takes of a write that may not wait depends on the moment. So the tracer makes such a
 * write for the task. A replay sends the recorded amount, and keeps what the kernel has no room for
 * yet until the reader has made some.
 */
#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/exact.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define PIECE (256 * KIB)
#define PLAIN_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

struct backlog {
    int file;
    uint64_t inode;
    struct buf bytes;
    bool ends; /* the task has shut the socket down behind them */
};

/* What a call asks to send. */
struct request {
    struct iovec parts[UIO_MAXIOV];
    size_t count;
    int flags;
};

static ARRAY(struct backlog) backlogs;
static char piece[PIECE];

static uint64_t inode_of(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_ino : 0;
}

static struct backlog *backlog_of(int file)
{
    ARRAY_EACH (backlog, &backlogs)
        if (backlog->inode == inode_of(file))
            return backlog;
    return NULL;
}

void sends_flush(void)
{
    for (size_t i = backlogs.count; i-- > 0;) {
        struct backlog *backlog = backlogs.items + i;
        ssize_t sent = send(backlog->file, backlog->bytes.data, backlog->bytes.length,
                            MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0)
            buf_remove(&backlog->bytes, 0, (size_t)sent);
        if (backlog->bytes.length && (sent > 0 || errno == EAGAIN))
            continue;
        if (backlog->ends)
            shutdown(backlog->file, SHUT_WR);
        close_fd(&backlog->file);
        buf_free(&backlog->bytes);
        ARRAY_REMOVE(&backlogs, i, 1);
    }
}

/* Takes all of them, unless memory has run out. */
static ssize_t send_or_keep(int file, const char *bytes, size_t length, int flags)
{
    struct backlog *backlog = backlog_of(file);
    ssize_t sent = backlog ? 0 : send(file, bytes, length, flags);
    size_t done = sent > 0 ? (size_t)sent : 0;
    if (done == length)
        return sent;
    if (!backlog &&
        ARRAY_PUSH(&backlogs, (struct backlog){.file = dup(file), .inode = inode_of(file)}) < 0)
        return -1;
    return buf_add(&backlog_of(file)->bytes, bytes + done, length - done) < 0 ? -1
                                                                              : (ssize_t)length;
}

static bool read_parts(struct exact *exact, const struct task *task, uint64_t address,
                       uint64_t count, struct request *out)
{
    out->count = count;
    return count <= UIO_MAXIOV &&
           task_read(exact, task, address, out->parts, count * sizeof(*out->parts));
}

/* Returns false for one with an address, control data or an unusual flag. */
static bool read_request(struct exact *exact, const struct task *task, struct request *out)
{
    uint64_t call = task_call(task), second = task_argument(task, 1),
             third = task_argument(task, 2);
    struct msghdr message;
    out->flags = call == SYS_sendto    ? (int)task_argument(task, 3)
                 : call == SYS_sendmsg ? (int)third
                                       : 0;
    if (out->flags & ~PLAIN_FLAGS)
        return false;
    if (call == SYS_writev)
        return read_parts(exact, task, second, third, out);
    if (call == SYS_sendmsg)
        return task_read(exact, task, second, &message, sizeof(message)) && !message.msg_name &&
               !message.msg_controllen &&
               read_parts(exact, task, (uintptr_t)message.msg_iov, message.msg_iovlen, out);
    out->count = 1;
    *out->parts = (struct iovec){(void *)second, third}; /* NOLINT(performance-no-int-to-ptr) */
    return call == SYS_write || (call == SYS_sendto && !task_argument(task, 4));
}

/* Moves up to `room` bytes from the front of the request to `piece`. */
static size_t gather(struct exact *exact, const struct task *task, struct request *request,
                     size_t room)
{
    size_t length = 0;
    for (struct iovec *part = request->parts;
         part < request->parts + request->count && length < room; part++) {
        size_t size = min_u64(part->iov_len, room - length);
        if (size && !task_read(exact, task, (uintptr_t)part->iov_base, piece + length, size))
            break;
        *part = (struct iovec){(char *)part->iov_base + size, part->iov_len - size};
        length += size;
    }
    return length;
}

/* Returns 0 if there is nothing that can be read. */
static int64_t send_up_to(struct exact *exact, const struct task *task, int file,
                          struct request *request, int64_t most)
{
    int flags = request->flags | MSG_DONTWAIT | MSG_NOSIGNAL;
    int64_t done = 0;
    for (size_t length;
         (length = gather(exact, task, request, min_u64(PIECE, (uint64_t)(most - done))));) {
        ssize_t sent = following(exact) || backlog_of(file)
                           ? send_or_keep(file, piece, length, flags)
                           : send(file, piece, length, flags);
        if (sent < 0)
            return done ?: last_error();
        done += sent;
        if ((size_t)sent < length)
            break;
    }
    return done;
}

/* A broken pipe is left to the kernel, which has a signal for it. */
void sends_write(struct exact *exact, struct task *task)
{
    static struct request request;
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    if (!streams_is_tcp(file) || !read_request(exact, task, &request) ||
        !((request.flags & MSG_DONTWAIT) || (fcntl(file, F_GETFL) & O_NONBLOCK)))
        return syscalls_block(exact, task);
    bool repeats = following(exact);
    int64_t result =
        journal_value(exact, repeats ? 0 : send_up_to(exact, task, file, &request, INT32_MAX));
    if (repeats && result > 0) {
        int64_t expected = result;
        if ((result = send_up_to(exact, task, file, &request, expected)) != expected)
            journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                            stop_event(STOP_RESULT, result));
    }
    if (result == 0 || result == -EPIPE)
        return syscalls_block(exact, task);
    tracee_answer(task->tracee, result);
    stir(exact, STIR_FILES);
}

void sends_shutdown(struct exact *exact, struct task *task)
{
    AUTO_CLOSE int file = backlogs.count ? task_borrow_file(task, task_argument(task, 0)) : -1;
    struct backlog *backlog = backlog_of(file);
    stir(exact, STIR_FILES);
    if (!backlog || (int)task_argument(task, 1) == SHUT_RD)
        return;
    backlog->ends = true;
    tracee_answer(task->tracee, 0);
}
