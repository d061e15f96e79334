/*
 * How much TCP or the run's output takes of a write that may not wait depends on the moment. So the
 * tracer makes such a write for the task, and a replay sends the recorded amount. What the kernel
 * has no room for yet is kept until a socket's reader has made some. The output's reader is outside
 * the run, and can be waited for.
 */
#include "fs/base/io.h"
#include "snapd/init/tracer/exact/io_request.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define PLAIN_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

struct backlog {
    int file;
    uint64_t inode;
    struct buf bytes;
    bool ends; /* the task has shut the socket down behind them */
};

/* Writes from the start of `piece`, and returns as write() does. */
typedef ssize_t piece_writer(const struct exact *exact, int file, size_t length, int flags);

static ARRAY(struct backlog) backlogs;
static char piece[IO_PIECE];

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

static ssize_t send_piece(const struct exact *exact, int file, size_t length, int flags)
{
    flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
    return following(exact) || backlog_of(file) ? send_or_keep(file, piece, length, flags)
                                                : send(file, piece, length, flags);
}

static ssize_t output_piece(const struct exact *exact, int file, size_t length, int flags)
{
    (void)flags;
    if (!following(exact))
        return write(file, piece, length);
    size_t done = 0;
    for (int64_t began = clock_steady(); done < length && clock_steady() - began < PATIENCE;) {
        ssize_t written = write(file, piece + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN || errno == EINTR)
            poll(&(struct pollfd){file, POLLOUT, 0}, 1, 1);
        else
            break;
    }
    return (ssize_t)done;
}

/* Returns 0 if there is nothing that can be read. */
static int64_t write_up_to(struct exact *exact, const struct task *task, int file,
                           struct io_request *request, piece_writer *writer, int64_t most)
{
    int64_t done = 0;
    for (size_t length; (length = io_request_gather(exact, task, request, piece,
                                                    min_u64(IO_PIECE, (uint64_t)(most - done))));) {
        ssize_t written = writer(exact, file, length, request->flags);
        if (written < 0)
            return done ?: last_error();
        done += written;
        if ((size_t)written < length)
            break;
    }
    return done;
}

/* A broken pipe is left to the kernel, which has a signal for it. */
static void write_for_task(struct exact *exact, struct task *task, int file, piece_writer *writer)
{
    static struct io_request request;
    if (!io_request_parse(exact, task, &request) || request.flags & ~PLAIN_FLAGS ||
        !((request.flags & MSG_DONTWAIT) || (fcntl(file, F_GETFL) & O_NONBLOCK)))
        return syscalls_block(exact, task);
    bool repeats = following(exact);
    int64_t result = journal_value(
        exact, repeats ? 0 : write_up_to(exact, task, file, &request, writer, INT32_MAX));
    if (repeats && result > 0) {
        int64_t expected = result;
        if ((result = write_up_to(exact, task, file, &request, writer, expected)) != expected)
            journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                            stop_event(STOP_RESULT, result));
    }
    if (result == 0 || result == -EPIPE)
        return syscalls_block(exact, task);
    tracee_answer(task->tracee, result);
    stir(exact, STIR_FILES);
}

void sends_write(struct exact *exact, struct task *task)
{
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    if (streams_is_tcp(file))
        write_for_task(exact, task, file, send_piece);
    else
        (task_call(task) == SYS_sendmsg ? ports_connect : syscalls_block)(exact, task);
}

void sends_write_output(struct exact *exact, struct task *task)
{
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    if (file < 0)
        return syscalls_block(exact, task);
    write_for_task(exact, task, file, output_piece);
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
