/* What the catalog keeps of a run. docs/format.md lists the fields. */
#pragma once

#include "snapd/runs/plan.h"
#include "snapd/runs/supervise.h"

/* These two need the workspace's lock. The first gives the run its number. */
int run_record_open(const struct caller *caller, struct run *run, const struct plan *plan,
                    const struct run_request *request, const struct run_limits *run_limits,
                    struct id before);
int run_record_close(struct run *run);

/* Adds what became of the processes that lingered. Needs the same lock. */
int run_record_amend(struct run *run);

/*
 * Sets, in a run's record or a copy of it, what it has used so far: time, memory and the network.
 */
int run_record_usage(const struct run *run, json_t *record);

/* For a run whose command never started. If this fails, the next daemon closes it as lost. */
void run_record_erase(struct store *store, json_int_t number);

/* Visits each file of the project that a run changed, by its record and the tree that it left. */
typedef int change_visitor(void *context, const char *path, const char *kind);
int run_each_change(struct daemon *daemon, json_int_t number, const json_t *record,
                    const struct tree *after, change_visitor *visit, void *context);

/* Closes, as lost, the runs that an earlier daemon left open. */
int runs_recover(struct daemon *daemon);
