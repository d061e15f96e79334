#include "client/proto/pulse.h"

#include "client/proto/wire.h"

#include <string.h>

#define PING_AFTER (2 * SECOND)

void pulse_release(struct pulse *pulse)
{
    close_fd(&pulse->ping);
}

static void note_life(struct pulse *pulse)
{
    close_fd(&pulse->ping);
    pulse->silence = 0;
}

/*
 * A full queue of connections is the daemon's silence. Any other failure says nothing about the
 * daemon: its store was moved, or this process is out of descriptors.
 */
static void send_ping(struct pulse *pulse)
{
    int fd = wire_connect(pulse->store);
    pulse->ping = fd < 0 ? -1 : fd;
    if (fd >= 0)
        wire_send(fd, CHANNEL_MESSAGE, PING, strlen(PING));
    else if (fd != -EAGAIN && !pulse->needs_socket)
        pulse->silence = 0;
}

/* Any answer will do, and so will a hang-up. */
static bool ping_is_answered(const struct pulse *pulse)
{
    return pulse->ping >= 0 && poll(&(struct pollfd){pulse->ping, POLLIN, 0}, 1, 0) > 0;
}

int64_t pulse_time_since(int64_t started)
{
    int64_t waited = clock_steady() - started;
    return waited < 2 * PULSE_TICK ? waited : 2 * PULSE_TICK;
}

int pulse_poll(struct pulse *pulse, struct pollfd *waits, size_t count)
{
    int64_t started = clock_steady();
    if (poll(waits, count, PULSE_TICK / MILLISECOND) < 0 && errno != EINTR)
        return last_error();
    if (waits[0].revents || ping_is_answered(pulse)) {
        note_life(pulse);
        return 0;
    }
    pulse->silence += pulse_time_since(started);
    if (pulse->ping < 0 && pulse->silence >= PING_AFTER)
        send_ping(pulse);
    return pulse->silence < PULSE_PATIENCE ? 0 : -ETIMEDOUT;
}

int pulse_await(struct pulse *pulse, int fd, short events)
{
    struct pollfd wait = {fd, events, 0};
    while (!wait.revents)
        TRY(pulse_poll(pulse, &wait, 1));
    return 0;
}

int pulse_explain(const char *store, pid_t pid, struct error *error)
{
    error_format(error, 0, "the daemon of %s does not answer", store);
    if (pid > 0)
        error_hint(error,
                   "if it was stopped, resume it with kill -CONT %d; otherwise end it with "
                   "kill -KILL %d, and the next command starts a new one",
                   pid, pid);
    else
        error_hint(error, "resume or end its snapfsd process; the next command starts a new one");
    return -ETIMEDOUT;
}
