/*
 * The run's input comes at its own pace, and TCP paces itself by the real clock. So how much a read
 * finds depends on the moment. A replay reads the recorded amount for the task, and waits for it if
 * need be. The bytes themselves are not logged.
 */
#include "snapd/init/tracer/exact/io_request.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

static char piece[IO_PIECE];
static struct io_request request; /* of the call that is being served */

/* Returns how much there was. */
static int64_t copy_exactly(struct exact *exact, struct task *task, int file, int64_t wanted)
{
    int64_t done = 0;
    for (int64_t began = clock_steady(); done < wanted && clock_steady() - began < PATIENCE;) {
        sends_flush();
        if (poll(&(struct pollfd){file, POLLIN, 0}, 1, 1) <= 0)
            continue;
        ssize_t length = read(file, piece, min_u64(IO_PIECE, (uint64_t)(wanted - done)));
        if (length <= 0 ||
            io_request_scatter(exact, task, &request, piece, (size_t)length) < (size_t)length)
            break;
        done += length;
    }
    return done;
}

/* If the replay has diverged and nothing was read, the task is left to make the call itself. */
static bool repeat_read(struct exact *exact, struct task *task, int file, int64_t *result)
{
    int64_t expected = journal_value(exact, 0),
            wanted = (int64_t)min_u64((uint64_t)expected, io_request_size(&request));
    *result = expected > 0 ? copy_exactly(exact, task, file, wanted) : expected;
    if (*result != expected)
        journal_diverge(exact, task, stop_event(STOP_RESULT, expected),
                        stop_event(STOP_RESULT, *result));
    return following(exact) || *result > 0;
}

static void give_input(struct exact *exact, struct task *task)
{
    AUTO_CLOSE int input = task_borrow_file(task, task_argument(task, 0));
    int64_t result;
    if (!io_request_parse(exact, task, &request))
        request.count = 0;
    if (!repeat_read(exact, task, input, &result))
        return tracee_rewind(task->tracee);
    task->tracee->regs.rax = (uint64_t)result;
    tracee_restore(task->tracee);
}

/* A replay skips the call, and reads at its return, when the amount is known. */
void streams_read_input(struct exact *exact, struct task *task)
{
    syscalls_block(exact, task);
    if (!following(exact))
        return;
    tracee_answer(task->tracee, 0);
    task->on_return = give_input;
}

bool streams_is_tcp(int file)
{
    int protocol = 0;
    getsockopt(file, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)});
    return protocol == IPPROTO_TCP;
}

static bool is_plain_tcp_read(struct exact *exact, const struct task *task, int file)
{
    return streams_is_tcp(file) && io_request_parse(exact, task, &request) &&
           io_request_size(&request) && !(request.flags & ~MSG_DONTWAIT);
}

static int64_t read_what_is_there(struct exact *exact, struct task *task, int file)
{
    ssize_t length =
        recv(file, piece, min_u64(IO_PIECE, io_request_size(&request)), MSG_DONTWAIT | MSG_PEEK);
    if (length <= 0)
        return length ? last_error() : 0;
    if (io_request_scatter(exact, task, &request, piece, (size_t)length) < (size_t)length)
        return -EFAULT;
    return recv(file, piece, (size_t)length, MSG_DONTWAIT);
}

void streams_read_socket(struct exact *exact, struct task *task)
{
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    int64_t result;
    if (!is_plain_tcp_read(exact, task, file))
        return syscalls_block(exact, task);
    if (!following(exact))
        result = journal_value(exact, read_what_is_there(exact, task, file));
    else if (!repeat_read(exact, task, file, &result))
        return syscalls_block(exact, task);
    bool waits = !(fcntl(file, F_GETFL) & O_NONBLOCK) && !request.flags;
    if (result == -EFAULT || (result == -EAGAIN && waits))
        return syscalls_block(exact, task);
    if (result >= 0)
        io_request_end_receive(exact, task);
    tracee_answer(task->tracee, result);
    stir(exact, STIR_FILES);
}
