/* Running a past run again, on a fork that is thrown away. */
#pragma once

#include "snapd/runs/run.h"

struct replay_request {
    const char *run;
    const char *on;                  /* a ref, or NULL for the snapshot that the run started from */
    const struct strings *env;       /* NAME or NAME=VALUE, for variables that a push left out */
    struct optional_number attempts; /* the most that are made on `on`, and on the old files */
};

/*
 * Returns the number of the new run, and the fields that say how it compares. It is stopped if
 * `client` sends anything or disconnects.
 */
int replay_run(const struct caller *caller, const struct replay_request *request, int client,
               json_int_t *number, json_t **verdict);

/* run_execute() for the command and streams of `shell`, untraced, in place of the run's own. */
int replay_enter(const struct caller *caller, const struct replay_request *request,
                 const struct run_request *shell, struct run_client client, json_t **report);

/*
 * Replays under gdb, which gets the streams of `session`, and its command as arguments. `program`
 * names the process to debug; without it, that is the one that failed. Reports on gdb's run.
 */
int replay_debug(const struct caller *caller, const struct replay_request *request,
                 const char *program, const struct run_request *session, struct run_client client,
                 json_t **report);
