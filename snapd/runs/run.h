/*
 * A command in a workspace's sandbox, between two snapshots.
 *
 * One thread supervises a run at a time: first the one that started it, and if it is detached or
 * lingers, then one of its own. Others find it in its workspace's list, and under that lock may
 * signal it and read its record.
 */
#pragma once

#include "snapd/runs/layout.h"
#include "snapd/runs/recording.h"
#include "snapd/runs/transcript.h"
#include "snapd/sandbox/sandbox.h"
#include "snapd/workspace/workspace.h"

struct run {
    struct workspace *workspace; /* held */
    struct run *next;            /* the workspace's lock, as are the next six */
    bool overlapped;             /* by another run */
    bool ended;                  /* its command has ended, and only what it left is alive */
    bool unsettled;              /* its step lacks some of its writes: late_writes.h */
    bool replaced;               /* a restart is stopping it */
    bool stands_in;              /* on a fork that --discard made of the workspace that was named */
    json_t *record;              /* with its secrets concealed */
    json_int_t number;
    int64_t started; /* by clock_steady() */
    bool detached, discards;
    bool is_routine; /* it may take the standby, and be the model of the next */
    struct strings secrets;
    struct layout layout;
    struct host_mounts host_mounts; /* which the layout borrows from */
    struct sandbox sandbox;
    struct recording *recording; /* or NULL */

    /* The supervising thread's. */
    struct transcript transcript;
    struct buf unmasked[STREAMS];
    bool input_ended, input_withheld;
    bool open[STREAM_ORDER]; /* whether a stream has yet to end */
    struct outcome outcome;
    enum ending broken_limit; /* or STARTED */
    int64_t next_check;
    int64_t growth_ceiling; /* for the tree's `growth` */
};

struct run_request {
    const char *workspace;
    json_t *command;
    bool is_shell;   /* the command is the host's shell, and in an image gives way to the image's */
    json_t *options; /* among other fields */
    bool exact;      /* the workspace's defaults do not apply */
    struct terminal terminal;
    bool merges_errors; /* with the output, in the order in which they were written */

    /* If set, it runs on a throwaway fork of this, with no defaults, named after `workspace`. */
    const char *ref;
    json_int_t replay_of; /* the run whose recording, if it has one, is played back; or 0 */
    bool other_files;     /* than that run had */
};

static inline struct terminal run_terminal(const struct run *run, const struct run_request *request)
{
    return run->detached ? (struct terminal){0} : request->terminal;
}

/* Returns once the command has started. The caller then supervises it, or calls run_detach(). */
int run_start(const struct caller *caller, const struct run_request *request, struct run **out);

/* Leaves a run to a thread of its own. */
int run_detach(struct run *run);

/* Leaves it to the caller to remove the run's throwaway fork, and gives that fork's name. */
void run_keep_fork(struct run *run, char name[WORKSPACE_NAME_MAX + 1]);

/* Records, durably, a run whose command has ended; frees it, or detaches what lingers. */
int run_finish(struct run *run, struct error *error);

/* For one that is on no workspace's list. */
void run_free(struct run *run);

/* Visits, locked, a workspace and then the forks on which its runs with --discard are live. */
int runs_each_home(const struct caller *caller, const char *name,
                   int (*visit)(struct workspace *workspace, void *context), void *context);

/* These need the workspace's lock. The last lets it go while it waits for the runs to end. */
struct run *runs_find(const struct workspace *workspace, json_int_t number);
void runs_remove(struct run *run);
int runs_check_none(const struct workspace *workspace, const char *hint, struct error *error);
void runs_stop(struct workspace *workspace);

/* runs_stop() for every workspace. The caller holds no lock. */
void runs_stop_all(struct daemon *daemon);

/* Ends every run, and waits for their threads. No request may be in progress. */
void runs_shut_down(struct daemon *daemon);
