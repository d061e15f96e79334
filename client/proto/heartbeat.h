/*
 * Waiting for a daemon without a fixed timeout, while noticing one that hangs.
 *
 * A request may rightly take hours without a message. After a short silence the daemon is pinged on
 * a second connection, and the wait ends only if both stay silent.
 */
#pragma once

#include "fs/base/clock.h"
#include "fs/base/error.h"

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

#define HEARTBEAT_TIMEOUT (10 * SECOND)
#define HEARTBEAT_TICK (500 * MILLISECOND) /* the longest that one heartbeat_poll() waits */

struct heartbeat {
    const char *store;
    int64_t silence;   /* how long the daemon has not answered */
    int ping;          /* the connection of a ping that has no answer yet, or -1 */
    bool needs_socket; /* the daemon starts or stops, so that a missing socket is silence too */
};

void heartbeat_release(struct heartbeat *heartbeat);

/*
 * One poll(), which may return with nothing ready. An event on the first descriptor is a sign of
 * the daemon's life. Returns -ETIMEDOUT after HEARTBEAT_TIMEOUT without one.
 */
int heartbeat_poll(struct heartbeat *heartbeat, struct pollfd *waits, size_t count);

/* Waits until `fd`, which the daemon makes ready, has one of `events`. For a struct wire_waiter. */
int heartbeat_await(void *heartbeat, int fd, short events);

/* How long a short wait has taken, less any time in which this process was stopped itself. */
int64_t heartbeat_time_since(int64_t started);

/* Says that a store's daemon does not answer, and what to do. `pid` is 0 if it is not known. */
int heartbeat_explain(const char *store, pid_t pid, struct error *error);
