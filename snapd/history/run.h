/* A command in a workspace's sandbox, between two snapshots. */
#pragma once

#include "snapd/history/workspace.h"
#include "snapd/sandbox/sandbox.h"

struct run {
    struct workspace *workspace; /* held */
    struct run *next;            /* the workspace's lock, as is `overlapped` */
    bool overlapped;             /* by another run, so its changes are not its own alone */
    json_int_t number;
    json_t *record;
    int64_t started; /* by clock_steady() */
    struct sandbox sandbox;
};

/* `request` holds the run's options. The caller then serves the sandbox's streams. */
int run_start(const struct caller *caller, const char *name, json_t *command, json_t *request,
              struct run **out);

/* Waits for the sandbox, records the run durably, frees it, and describes it. */
int run_finish(struct run *run, json_t **out, struct error *error);

/* Describes a run by its record. */
int run_describe(json_int_t number, const json_t *record, json_t **out);

/* These two need the workspace's lock. The second lets it go while it waits for the runs to end. */
int runs_check_none(const struct workspace *workspace, const char *hint, struct error *error);
void runs_stop(struct workspace *workspace);

/* Closes, as lost, the runs that an earlier daemon left open. */
int runs_recover(struct history *history);
