/* Managing runs that others attend to: waiting, following, ending and starting again. */
#pragma once

#include "snapd/history/run.h"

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

/* Passes on what was kept of the output; with `follow`, also all that comes until the run is over.
 */
int service_logs(const struct caller *caller, const char *id, const struct patience *follow,
                 transcript_reader *take, void *context);

/* Stops the run if it is live, and gives a new, detached one like it. */
int service_restart(const struct caller *caller, const char *id, json_int_t *previous,
                    json_int_t *number);

/* Stops a workspace's runs. Gives {"workspace", "stopped"}. */
int services_stop(const struct caller *caller, const char *workspace, json_t **out);

/* What it takes to start a run again. It may hold secrets. */
struct revival {
    json_int_t number;
    json_t *record; /* with its secrets revealed */
    struct buf secrets;
};

/* Adds the variables that the run's caller had, as far as they shaped it. */
int revival_environment(const struct revival *revival, struct buf *out);
void revival_release(struct revival *revival);

/* The lists are arrays of struct revival. */
#define AUTO_REVIVALS AUTO(revivals_free)
void revivals_free(struct buf *revivals);

/* Notes the detached runs of a workspace that is locked. */
int revivals_note(const struct workspace *workspace, struct buf *out);

/* Starts them, oldest first, holding no lock. Adds {"previous", "run", "error"} to `rows` for each.
 */
int revivals_start(struct history *history, const struct buf *revivals, json_t *rows);
