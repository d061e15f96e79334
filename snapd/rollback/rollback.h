/* Going back: restore and undo. Both first snapshot what they replace, and end durably. */
#pragma once

#include "snapd/core/daemon.h"

enum live_runs {
    RUNS_REFUSE,
    RUNS_STOP,
    RUNS_RESTART, /* stop them, and afterwards start the detached ones again */
    RUNS_KEEP,
};

/*
 * With no `paths`, restores everything. Gives {"workspace", "snapshot", "previous", "unsaved",
 * "restarted"}.
 */
int rollback_restore(const struct caller *caller, const char *workspace, const char *ref,
                     char *const *paths, enum live_runs runs, json_t **out);

struct undo_request {
    const char *workspace;
    const char *step; /* a run, or the snapshot that a step reached; NULL for the latest */
    bool force;
    enum live_runs runs;
};

/* Gives the same, and "undone". */
int rollback_undo(const struct caller *caller, const struct undo_request *request, json_t **out);
