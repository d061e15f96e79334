/*
 * A command in a workspace's sandbox, between two snapshots. run.c takes it through its stages.
 *
 * One thread supervises a run at a time: first the one that started it, and then, if the run is
 * detached or lingers, a thread of its own. Other threads find it in its workspace's list. While
 * they hold the workspace's lock, they may signal it and read its record.
 */
#pragma once

#include "snapd/agent/agent.h"
#include "snapd/runs/layout.h"
#include "snapd/runs/recording.h"
#include "snapd/runs/transcript.h"
#include "snapd/sandbox/sandbox.h"
#include "snapd/workspace/workspace.h"

struct run {
    /* No lock: these are set before the run is on the list, and do not change. */
    struct workspace *workspace; /* held */
    json_int_t number;
    int64_t started;      /* by clock_steady() */
    bool may_use_standby; /* and the next standby may be built like its sandbox */
    struct strings secrets;
    struct layout layout;
    struct host_mounts host_mounts; /* which the layout borrows from */

    /* The workspace's lock. Only the supervising thread changes the first five. */
    struct run_record record;    /* with its secrets masked */
    struct recording *recording; /* or NULL */
    bool detached;
    bool discards;          /* its workspace is removed when it ends */
    bool keeps_failed_fork; /* unless it has failed */
    bool ended; /* its command has ended, and only the processes that it left are alive */
    struct run *next;
    int attach_event;           /* if clients can attach, an eventfd; or else -1 */
    struct attachment *waiting; /* the client that has signalled it */
    bool overlapped;            /* by another run */
    bool unsettled;             /* its step lacks some of its writes: late_writes.h */
    bool replaced;              /* a restart is stopping it */
    bool is_ready;              /* it is a service, and has passed its check */
    bool on_discard_fork;       /* of the workspace that the request named */

    /* No lock: only the supervising thread uses these, but sandbox.h has calls for any thread. */
    struct sandbox sandbox;
    struct agent *agent; /* or NULL */
    struct transcript transcript;
    struct buf unmasked[STREAMS]; /* what may be the start of a secret */
    bool input_ended, input_withheld;
    bool open[STREAM_ORDER]; /* whether a stream has yet to end */
    struct outcome outcome;
    enum ending broken_limit; /* or STARTED */
    int64_t next_check;       /* of the limits, by clock_steady() */
    int64_t growth_ceiling;   /* for the tree's `growth` */
};

/* Of a run that has ended. */
static inline bool run_has_failed(const struct run *run)
{
    return run->outcome.ending != ENDED_EXIT || run->outcome.code != 0;
}

static inline bool run_record_succeeded(const struct run_record *record)
{
    return record->exit.is_set && record->exit.value == 0;
}

struct launch;

struct run_request {
    const char *workspace;
    char *const *command;
    bool is_shell; /* the command is the host's shell, and an image's own replaces it */
    const struct run_options *options;
    const char *at;              /* a ref, on a throwaway fork of which it runs; or NULL */
    char *const *host_variables; /* for --allow, if the caller's are those of a record */
    bool ignores_defaults;       /* of the workspace */
    bool follows;                /* the origin, as it also does if `workspace` is "." there */
    bool attachable;             /* it outlives its client: attach.h */
    bool shares_limits;          /* with the workspace's other runs that do; --disk is a quota */
    bool announces;              /* its id and process id to the client, once it has started */
    bool fleeting; /* its streams are not kept, nor its step and record if it writes nothing */
    struct terminal terminal;
    bool merges_errors; /* with the output, in the order in which they were written */
    struct given_files given;
    const struct run_service *service; /* or NULL */

    /* If set, this starts its services, or lists those that are to be recorded with it. */
    int (*start_services)(struct launch *launch);
    const void *services_context;
    const struct recorded_services *services; /* that an earlier run had; or NULL */

    void (*tell)(void *context, const char *text); /* what cannot wait for its end; or NULL */
    void *tell_context;

    /* If set, it runs on a throwaway fork of this, with no defaults, named after `workspace`. */
    const char *ref;
    json_int_t replay_of; /* the run whose recording, if it has one, is played back; or 0 */
    const char *debugged; /* a replay's program for gdb: "" for the one that failed; or NULL */
    bool is_sealed;       /* it gets that run's replies, and no network */
    bool other_files;     /* than that run had */
    const struct strings *variables; /* of that run, to be given again; or NULL */
    bool chaos;                      /* a recording of it varies the order of its threads widely */
};

/* The client that waits for a run. */
struct run_client {
    int socket;
    bool captures; /* it gets the output in the report, and not as it comes */
};

/* Takes a run through all its stages, or if it is detached through its start, and reports on it. */
int run_execute(const struct caller *caller, const struct run_request *request,
                struct run_client client, json_t **report);

/*
 * Only the stages up to the start. The caller then supervises the run and calls run_finish(), or
 * calls run_detach().
 */
int run_begin(const struct caller *caller, const struct run_request *request, struct run **out);

/* Leaves the rest of a run to a thread of its own. */
int run_detach(struct run *run);

/* Durably records a run whose command has ended. Frees it, or detaches it if it lingers. */
int run_finish(struct run *run, struct error *error);

/* Closes, as lost, the runs that an earlier daemon left open. */
int runs_recover(struct daemon *daemon);

/* Visits, locked, a workspace and then the forks on which its runs with --discard are live. */
int runs_each_workspace(const struct caller *caller, const char *name,
                        int (*visit)(struct workspace *workspace, void *context), void *context);

/* If the run is live, returns it, with its workspace locked. Otherwise both are NULL. */
struct run *run_open_live(struct daemon *daemon, const struct run_record *record,
                          struct workspace **workspace);

/* These need the workspace's lock. The last releases it while it waits for the runs to end. */
struct run *runs_find(const struct workspace *workspace, json_int_t number);
int runs_check_none(const struct workspace *workspace, const char *hint, struct error *error);
void runs_stop(struct workspace *workspace);

/* runs_stop() for every workspace. The caller holds no lock. */
void runs_stop_all(struct daemon *daemon);

/* Counts, with 1 or -1, a thread that runs_shut_down() is to wait for. */
void count_supervisor(struct daemon *daemon, int change);

/* Ends every run, and waits for their threads. No request may be in progress. */
void runs_shut_down(struct daemon *daemon);
