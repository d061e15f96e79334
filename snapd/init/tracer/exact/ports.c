/*
 * The kernel picks ephemeral ports at random. So the tracer binds a socket that would get one, to
 * the next free port from a start that follows from the seed. It is under the sandbox's filters and
 * in its network, so it can bind nothing that the task could not.
 */
#include "snapd/init/protocol/address.h"
#include "snapd/init/tracer/exact/exact.h"

#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    FIRST_PORT = 32768, /* Linux's usual range */
    PORT_COUNT = 28232,
    TRIES = 32,
};

/* The port is in the same place for both families. */
static bool lacks_port(const union address *address)
{
    return (address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6) &&
           !address->v4.sin_port;
}

/* If it fails, the kernel picks the port, or has the error. */
static bool bind_next(struct exact *exact, int file, union address *address, socklen_t length)
{
    uint64_t start = mix(exact->tracer->header->seed, 1) % PORT_COUNT;
    for (int i = 0; i < TRIES; i++) {
        address->v4.sin_port =
            htons((uint16_t)(FIRST_PORT + (start + exact->ports_tried++) % PORT_COUNT));
        if (bind(file, &address->any, length) == 0)
            return true;
        if (errno != EADDRINUSE)
            break;
    }
    return false;
}

void ports_bind(struct exact *exact, struct task *task)
{
    union address address = {.v6 = {0}};
    socklen_t length = (socklen_t)task_argument(task, 2);
    if (length > sizeof(address) ||
        !task_read(exact, task, task_argument(task, 1), &address, length) || !lacks_port(&address))
        return;
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    if (bind_next(exact, file, &address, length))
        tracee_answer(task->tracee, 0);
}

/* For the calls that bind a socket in passing. */
void ports_connect(struct exact *exact, struct task *task)
{
    syscalls_block(exact, task);
    AUTO_CLOSE int file = task_borrow_file(task, task_argument(task, 0));
    union address address = {.v6 = {0}};
    socklen_t length = sizeof(address);
    if (getsockname(file, &address.any, &length) == 0 && lacks_port(&address))
        bind_next(exact, file, &address, length);
}

void ports_send(struct exact *exact, struct task *task)
{
    (task_argument(task, 4) ? ports_connect : sends_write)(exact, task);
}
