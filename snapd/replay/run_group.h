/* Runs that one thread supervises together. All get the same input. */
#pragma once

#include "fs/base/thread.h"
#include "snapd/runs/supervise.h"

struct run_group {
    int client;        /* the runs are stopped if it sends a message or disconnects */
    bool client_feeds; /* the input comes from it, as far as a run takes any */
    struct buf input;
    bool input_ended;
    output_handler *on_output; /* or NULL */
    void *output_context;
    int failure; /* why the runs were stopped, or 0 */

    bool asked; /* the client was asked for input, and has yet to answer */
    ARRAY(struct member) members;
    struct pollfds waits;
    struct ticker background; /* supervises the members while their owner is busy */
};

#define AUTO_RUN_GROUP AUTO(run_group_release)

/* Ends the runs that are left. */
void run_group_release(struct run_group *group);

/* Starts a run, and adds it to the group. */
int run_group_start(struct run_group *group, const struct caller *caller,
                    const struct run_request *request);

/* Returns the next run that ends, for run_finish(); or NULL at the deadline, by clock_steady(). */
struct run *run_group_next(struct run_group *group, int64_t deadline);

/* Has another thread serve the runs until the next call, since they would block and time out. */
int run_group_hand_over(struct run_group *group);

struct run *run_group_first(const struct run_group *group);
void run_group_stop(struct run_group *group);
