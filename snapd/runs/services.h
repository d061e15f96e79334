/* Managing runs that others supervise: waiting, following and ending. */
#pragma once

#include "snapd/runs/run.h"

/* How a long wait learns that nobody wants its answer any more. */
struct patience {
    bool (*has_run_out)(void *context);
    void *context;
};

/* These give the number of the run that `id` names. The first returns once its end is durable. */
int service_wait(const struct caller *caller, const char *id, const struct patience *patience,
                 json_int_t *number);

/* With signal 0, stops the run and what it left, and waits for that. */
int service_kill(const struct caller *caller, const char *id, int signal, json_int_t *number);

/*
 * Passes on what was kept of the output; with `follow`, also all that comes until the run is over.
 */
int service_logs(const struct caller *caller, const char *id, const struct patience *follow,
                 transcript_reader *take, void *context);

/* Stops a workspace's runs. Gives {"workspace", "stopped"}. */
int services_stop(const struct caller *caller, const char *workspace, json_t **out);

/* Needs the workspace's lock, and lets it go until the run is off the list. */
void service_stop_run(struct run *run);
