/* Waiting until a service that has started is ready. The run's record says what that means. */
#pragma once

#include "snapd/up/failure.h"
#include "snapd/up/roster.h"

struct readiness {
    struct daemon *daemon;
    struct id workspace;
    json_int_t run;
    int64_t began;    /* by clock_steady(), or 0 */
    json_int_t probe; /* the run that repeats its `ready` command, or 0 */
};

/* Returns 1 if it is ready, 0 if not yet, or -ESERVICE if it has ended or was too slow. */
int readiness_check(struct readiness *readiness, struct error *error);

/* Appends the command that repeats `ready` until that passes. */
int readiness_probe_command(const char *ready, struct strings *out);

/* Leaves a check that has begun, with its probe, to a thread that goes on until it is decided. */
void readiness_hand_over(struct readiness *readiness);

/* Ends the probe. */
void readiness_release(struct readiness *readiness);

/* Stops a run if it is live, and waits for that. */
void stop_if_live(struct daemon *daemon, struct id workspace, json_int_t number);
