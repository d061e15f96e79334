/* Going back: restore and undo. Both first snapshot what they replace, and end durably. */
#pragma once

#include "snapd/core/daemon.h"

enum live_runs {
    RUNS_REFUSE,
    RUNS_STOP,
    RUNS_RESTART, /* stop them, and afterwards start the detached ones again */
    RUNS_KEEP,
};

#define LIVE_RUNS_HINT                                                                            \
    "add --stop to end them first, --restart to start the detached ones again too, or --live to " \
    "go ahead under them"

struct restore_request {
    const char *workspace, *ref;
    char *const *paths; /* with none, everything */
    enum live_runs runs;
    json_int_t partner; /* as in struct journal_entry */

    /*
     * For a restore together with the directory, which leaves nothing for an apply to take back:
     * the snapshot that `ref` meant, and a state of the origin that it is to count as updated to.
     */
    struct id target, synced;
};

/* Gives {"workspace", "snapshot", "previous", "unsaved", "restarted"}. */
int rollback_restore(const struct caller *caller, const struct restore_request *request,
                     json_t **out);

struct undo_request {
    const char *workspace;
    const char *step; /* a run, or the snapshot that a step reached; NULL for the latest */
    bool force;
    enum live_runs runs;
};

/* Gives the same, and "undone". */
int rollback_undo(const struct caller *caller, const struct undo_request *request, json_t **out);
