/* The fourth stage of a run: storing its output, enforcing its limits, and noticing its end. */
#pragma once

#include "snapd/runs/run.h"

#include <poll.h>

void supervise_begin(struct run *run, bool shares_limits);

/* Gives a workspace the quota of its live runs that share their limits, or none. */
void supervise_set_quota(const struct workspace *workspace);

enum {
    SUPERVISE_WAITS = 4
};

/* Receives the output as it is, with no secret masked. */
typedef void output_handler(void *context, enum stream stream, const char *bytes, size_t length);

/*
 * Fills in what to poll, and returns the timeout in milliseconds. Unless `wants_output`, the output
 * is not read, and the command blocks once its pipe is full.
 */
int supervise_prepare(const struct run *run, bool wants_output, struct pollfd *waits);

/* Acts on what the poll found. Returns whether the command has ended. `handle` may be NULL. */
bool supervise_react(struct run *run, const struct pollfd *waits, output_handler *handle,
                     void *context);

/* Writes as much input as the command accepts, stores that, and returns its length. */
size_t supervise_feed(struct run *run, const char *bytes, size_t length);
void supervise_end_input(struct run *run);

/* supervise_prepare() and supervise_react() in a loop, for a run that has no client. */
void supervise_until_end(struct run *run);

/* Sets what a run has used so far, in its record or a copy. Needs the workspace's lock. */
int supervise_note_usage(const struct run *run, struct run_record *record);
