/*
 * A notification waits, unkillably, for locks that processes hold while they await our answers. If
 * the daemon is killed just then, nobody answers them; and the connection is not aborted, because
 * the waiting thread still has it open. The daemon would never finish dying.
 *
 * So notifications go through a clone of the connection's descriptor, from a thread that has no
 * other. The daemon's own descriptors then close, which frees the store and fails the requests that
 * it had read. The watchdog sees its socket close, and fails those still queued, through its copy
 * of the clone, until the daemon is gone.
 */
#include "fs/fuse/watchdog.h"

#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "fs/fuse/internal.h"

#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static struct {
    int socket;
    pid_t pid;
} watchdog = {-1, 0};

/*
 * A packet names a clone by its number in the daemon. With a descriptor it adds it, else drops it.
 */
static int handle_packet(int socket, struct pollfds *held, struct ints *numbers)
{
    int number, fd;
    TRY(receive_with_fd(socket, &number, sizeof(number), 0, &fd));
    if (fd >= 0)
        return ARRAY_PUSH(held, (struct pollfd){fd, POLLIN, 0}) ?: ARRAY_PUSH(numbers, number);
    for (size_t i = numbers->count; i-- > 0;) {
        if (numbers->items[i] == number) {
            close(held->items[i].fd);
            ARRAY_REMOVE(held, i, 1);
            ARRAY_REMOVE(numbers, i, 1);
        }
    }
    return 0;
}

static void refuse_request(struct pollfd *connection)
{
    static union {
        struct fuse_in_header header;
        char bytes[REQUEST_BUFFER];
    } request;
    if (read(connection->fd, &request, sizeof(request)) > 0)
        write_all(connection->fd,
                  &(struct fuse_out_header){sizeof(struct fuse_out_header), -ENOTCONN,
                                            request.header.unique},
                  sizeof(struct fuse_out_header));
    else if (errno == ENODEV)
        close_fd(&connection->fd);
}

/* Not close_others(): a sanitizer's thread would keep the old table, and all in it, open. */
static void keep_only(int a, int b)
{
    int highest = a > b ? a : b;
    for (int fd = 0; fd < highest; fd++)
        if (fd != a && fd != b)
            close(fd);
    close_range((unsigned)highest + 1, ~0U, 0);
}

static _Noreturn void watchdog_main(int socket, int daemon)
{
    prctl(PR_SET_NAME, "snapfs-janitor");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    keep_only(socket, daemon);
    struct pollfds held = {0};
    struct ints numbers = {0};
    while (handle_packet(socket, &held, &numbers) == 0)
        continue;
    size_t count = held.count;
    /* If the watchdog itself failed, the daemon is alive and answers its own requests. */
    bool orphaned = recv(socket, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK) == 0;
    if (!orphaned || count == 0 || ARRAY_PUSH(&held, (struct pollfd){daemon, POLLIN, 0}) < 0)
        _exit(0);
    struct pollfd *waits = held.items;
    while (poll(waits, count + 1, -1) >= 0 && !waits[count].revents)
        for (size_t i = 0; i < count; i++)
            if (waits[i].revents)
                refuse_request(&waits[i]);
    _exit(0);
}

int watchdog_start(void)
{
    AUTO_CLOSE int ours = -1, theirs = -1, self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    TRY(self < 0 ? last_error() : make_packet_pair(&ours, &theirs));
    pid_t pid = fork();
    if (pid < 0)
        return last_error();
    if (pid == 0)
        watchdog_main(theirs, self);
    watchdog.socket = steal_fd(&ours);
    watchdog.pid = pid;
    return 0;
}

void watchdog_stop(void)
{
    close_fd(&watchdog.socket);
    if (watchdog.pid)
        process_wait(watchdog.pid);
    watchdog.pid = 0;
}

int watchdog_guard(int connection)
{
    AUTO_CLOSE int clone = open("/dev/fuse", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (clone < 0 || ioctl(clone, FUSE_DEV_IOC_CLONE, &(uint32_t){(uint32_t)connection}) < 0)
        return last_error();
    send_with_fd(watchdog.socket, &clone, sizeof(clone), clone);
    return steal_fd(&clone);
}

void watchdog_done(int guarded)
{
    send_with_fd(watchdog.socket, &guarded, sizeof(guarded), -1);
    close(guarded);
}
