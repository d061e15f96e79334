/* Starting a run again from its record: `restart`, and `--restart` of a restore or an undo. */
#pragma once

#include "snapd/runs/run.h"

/* Stops the run if it is live, and starts a new, detached one like it. */
int run_restart(const struct caller *caller, const struct run_record *previous, json_int_t *number);

/* What it takes to start a run again. It may hold secrets. */
struct rerun {
    struct run_record record; /* with its secrets revealed */
    struct strings secrets;
    struct strings host_variables; /* for --allow */
};

DEFINE_ARRAY(reruns, struct rerun);

/* Adds the variables that the run's caller had, as far as they shaped it. */
int rerun_environment(const struct rerun *rerun, struct strings *out);
void rerun_release(struct rerun *rerun);

#define AUTO_RERUNS AUTO(reruns_free)
void reruns_free(struct reruns *reruns);

/* Notes the detached runs of a workspace that is locked. */
int reruns_collect(const struct workspace *workspace, struct reruns *out);

/*
 * Starts them, oldest first, holding no lock. Adds {"previous", "run", "error"} to `rows` for each.
 */
int reruns_start(struct daemon *daemon, const struct reruns *reruns, json_t *rows);
