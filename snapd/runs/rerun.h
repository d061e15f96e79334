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
/* The one that the run had, if any. */
struct terminal rerun_terminal(const struct rerun *rerun);

void rerun_release(struct rerun *rerun);

/* For a live run, whose workspace is locked. `out` starts as all zeroes. */
int rerun_copy(const struct run *run, struct rerun *out);

/* Starts it, detached. The caller holds no lock. */
int rerun_start(struct daemon *daemon, const struct rerun *rerun, json_int_t *number,
                struct error *error);

#define AUTO_RERUNS AUTO(reruns_free)
void reruns_free(struct reruns *reruns);

/* Notes the detached runs of a workspace that is locked. */
int reruns_collect(const struct workspace *workspace, struct reruns *out);
