/* Waiting for, following and ending runs that other threads supervise. */
#pragma once

#include "snapd/runs/run.h"

/* How a long wait learns that its client has gone. */
struct cancellation {
    bool (*is_requested)(void *context);
    void *context;
};

/* Returns once the run's end is durable. */
int run_wait(struct daemon *daemon, const struct run_record *record,
             const struct cancellation *cancellation);

/* With signal 0, stops the run and the processes that it left, and waits for that. */
int run_kill(const struct caller *caller, const struct run_record *record, int signal);

/* Passes on the stored output; with `follow`, also all that comes until the run is over. */
int run_logs(struct daemon *daemon, const struct run_record *record,
             const struct cancellation *follow, transcript_reader *handle, void *context);

/* Stops a workspace's runs. Returns {"workspace", "stopped"}. */
int runs_stop_named(const struct caller *caller, const char *workspace, json_t **out);

/* Needs the workspace's lock, and releases it until the run is off the list. */
void run_stop(struct run *run);
