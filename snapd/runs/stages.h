/* The stages of a run, each in a file named for it. run.c calls them in this order. */
#pragma once

#include "snapd/runs/plan.h"
#include "snapd/runs/run.h"

/* What the first three stages pass on. It belongs to the thread that serves the request. */
struct launch {
    const struct caller *caller;
    const struct run_request *request;

    /* From run_validate(). */
    struct run_options options; /* with the workspace's defaults */
    struct buf file_problem;    /* as in struct run_record */
    struct buf name;            /* of the workspace to run in */
    struct agent *agent;        /* for --profile, until the run takes it over */
    bool owns_fork;             /* that is a throwaway fork, and no run has taken it over */
    bool keeps_failed_fork;
    struct recorded_services services;

    /* From run_plan(). */
    bool logs_network;
    struct workspace *workspace; /* locked */
    struct plan plan;
    bool needs_preparing;     /* by plan_prepare() */
    struct sandbox_spec spec; /* without its name, its shares and its tape */
    uint64_t disk;            /* by how much the workspace may grow, or 0 */
};

/* Checks the request, applies the defaults, and for --discard makes the fork to run on. */
int run_validate(struct launch *launch);

/* Locks the workspace, and decides what the run sees, its environment and its limits. */
int run_plan(struct launch *launch);

/* Takes a snapshot, writes the record, unlocks, and waits until the command has started. */
int run_start(struct launch *launch, struct run **out);

/*
 * Carries the client's streams and enforces the limits, until the command has ended. `unsent` gets
 * the frames that have yet to be sent to the client.
 */
void run_supervise(struct run *run, struct run_client client, struct buf *unsent);

/* The same for an attachable run, with whichever clients come and go. */
void run_supervise_attachable(struct run *run);

/* The last stage is run_finish(). These two undo a failed start, under the workspace's lock. */
void run_unlist(struct run *run);
void run_erase_record(struct store *store, json_int_t number);

/* In place of run_finish(), for a run that wrote nothing. Returns false if it needs a record. */
bool run_forget(struct run *run);

/* For a run that is on no workspace's list. */
void run_free(struct run *run);
