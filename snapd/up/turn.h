/*
 * One request at a time starts or stops a workspace's services. That takes too long for a lock: a
 * request that waits for its turn must notice when its client has gone.
 */
#pragma once

#include "snapd/runs/control.h"

struct turn {
    struct id workspace; /* empty unless it is held */
};

#define AUTO_TURN AUTO(turn_release)

/* `cancellation` may be NULL. */
int turn_take(struct daemon *daemon, struct id workspace, const struct cancellation *cancellation,
              struct turn *out);
void turn_release(struct turn *turn);

/* Sleeps for a moment. Fails if the client has gone, or the daemon is stopping. */
int pause_briefly(const struct daemon *daemon, const struct cancellation *cancellation);
