/* Supervising a live run: keeping its output, watching its limits, and noticing its end. */
#pragma once

#include "snapd/runs/run.h"

#include <poll.h>

/* What a run may use. For all but `output`, 0 is no limit. */
struct run_limits {
    int64_t timeout;
    struct limits limits;
    uint64_t disk, output;
};

void supervise_begin(struct run *run, const struct run_limits *run_limits);

enum {
    SUPERVISE_WAITS = 4
};

/* Is given the output as it is, with no secret masked. */
typedef void output_taker(void *context, enum stream stream, const char *bytes, size_t length);

/*
 * Fills in what to poll, and gives the longest wait in milliseconds. Unless `hungry`, the output is
 * left waiting, and the command with it.
 */
int supervise_prepare(const struct run *run, bool hungry, struct pollfd *waits);

/* Acts on what the poll found. Gives whether the command has ended. `take` may be NULL. */
bool supervise_react(struct run *run, const struct pollfd *waits, output_taker *take,
                     void *context);

/* Gives the command what it takes of some input, and keeps that. Gives how much it was. */
size_t supervise_feed(struct run *run, const char *bytes, size_t length);
void supervise_end_input(struct run *run);

/* supervise_prepare() and supervise_react() in a loop, for a run that nobody listens to. */
void supervise_until_end(struct run *run);
