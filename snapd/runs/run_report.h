/* Describing runs, live or past, to a client. */
#pragma once

#include "snapd/runs/run.h"

enum {
    REPORT_OUTPUT = 1,  /* fills in "stdout" and "stderr" */
    REPORT_CHANGES = 2, /* adds "changes" */
};

int run_report(struct daemon *daemon, json_int_t number, unsigned parts, json_t **out);

/* Returns {"runs"}, oldest first: the live ones of a workspace, or of all if that is NULL. */
int runs_list(const struct caller *caller, const char *workspace, json_t **out);
