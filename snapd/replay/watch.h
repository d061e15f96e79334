/* Attending, in one thread, to runs that nobody listens to and that all get the same input. */
#pragma once

#include "snapd/runs/run.h"

struct watch {
    int client;        /* a word from it, or its going, stops the runs */
    bool client_feeds; /* the input comes from it, as far as a run takes any */
    struct buf input;
    bool input_ended;
    int failure; /* why the runs were stopped, or 0 */

    bool asked; /* the client owes a frame of input */
    ARRAY(struct player) players;
    struct pollfds waits;
};

#define AUTO_WATCH AUTO(watch_release)

/* Ends the runs that are left. */
void watch_release(struct watch *watch);

/* Starts a run, and takes it on. */
int watch_start(struct watch *watch, const struct caller *caller,
                const struct run_request *request);

size_t watch_count(const struct watch *watch);

/* Gives the next run that ends, for run_finish(); or NULL at the deadline, by clock_steady(). */
struct run *watch_next(struct watch *watch, int64_t deadline);

void watch_stop(struct watch *watch);
