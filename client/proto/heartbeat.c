#include "client/proto/heartbeat.h"

#include "client/proto/wire.h"

#include <string.h>

#define PING_AFTER (2 * SECOND)

void heartbeat_release(struct heartbeat *heartbeat)
{
    close_fd(&heartbeat->ping);
}

static void note_life(struct heartbeat *heartbeat)
{
    close_fd(&heartbeat->ping);
    heartbeat->silence = 0;
}

/*
 * A full connection queue counts as no answer. Any other failure says nothing about the daemon: its
 * store was moved, or this process is out of descriptors.
 */
static void send_ping(struct heartbeat *heartbeat)
{
    int fd = wire_connect(heartbeat->store);
    heartbeat->ping = fd < 0 ? -1 : fd;
    if (fd >= 0)
        wire_send(fd, CHANNEL_MESSAGE, PING, strlen(PING));
    else if (fd != -EAGAIN && !heartbeat->needs_socket)
        heartbeat->silence = 0;
}

/* Any answer counts, and so does a hang-up. */
static bool ping_is_answered(const struct heartbeat *heartbeat)
{
    return heartbeat->ping >= 0 && poll(&(struct pollfd){heartbeat->ping, POLLIN, 0}, 1, 0) > 0;
}

int64_t heartbeat_time_since(int64_t started)
{
    int64_t waited = clock_steady() - started;
    return waited < 2 * HEARTBEAT_TICK ? waited : 2 * HEARTBEAT_TICK;
}

int heartbeat_poll(struct heartbeat *heartbeat, struct pollfd *waits, size_t count)
{
    int64_t started = clock_steady();
    if (poll(waits, count, HEARTBEAT_TICK / MILLISECOND) < 0 && errno != EINTR)
        return last_error();
    if (waits[0].revents || ping_is_answered(heartbeat)) {
        note_life(heartbeat);
        return 0;
    }
    heartbeat->silence += heartbeat_time_since(started);
    if (heartbeat->ping < 0 && heartbeat->silence >= PING_AFTER)
        send_ping(heartbeat);
    return heartbeat->silence < HEARTBEAT_TIMEOUT ? 0 : -ETIMEDOUT;
}

int heartbeat_await(void *heartbeat, int fd, short events)
{
    struct pollfd wait = {fd, events, 0};
    while (!wait.revents)
        TRY(heartbeat_poll(heartbeat, &wait, 1));
    return 0;
}

int heartbeat_explain(const char *store, pid_t pid, struct error *error)
{
    error_format(error, 0, "the daemon of %s does not answer", store);
    if (pid > 0)
        error_hint(error,
                   "if it was stopped, resume it with kill -CONT %d; otherwise kill it with kill "
                   "-KILL %d, and the next command starts a new one",
                   pid, pid);
    else
        error_hint(error, "resume or kill its snapfsd process; the next command starts a new one");
    return -ETIMEDOUT;
}
