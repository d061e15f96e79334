/* Telling of runs, live or past. */
#pragma once

#include "snapd/catalog/run_entry.h"
#include "snapd/runs/run.h"

/* Gives the run's workspace, locked, if the run is live; otherwise NULL for both. */
struct run *run_open_live(struct daemon *daemon, json_int_t number, const json_t *record,
                          struct workspace **workspace);

enum {
    REPORT_OUTPUT = 1,  /* fills in "stdout" and "stderr" */
    REPORT_CHANGES = 2, /* adds "changes" */
};

int run_report(struct daemon *daemon, json_int_t number, unsigned parts, json_t **out);

/* Gives {"runs"}, oldest first: the live ones of a workspace, or of all if that is NULL. */
int runs_list(const struct caller *caller, const char *workspace, json_t **out);
