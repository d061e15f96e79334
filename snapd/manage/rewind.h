/* Going back: restore and undo. Both first snapshot what they replace, and end durably. */
#pragma once

#include "snapd/history/history.h"

enum live_runs {
    RUNS_REFUSE,
    RUNS_STOP,
    RUNS_RESTART, /* stop them, and afterwards start the detached ones again */
    RUNS_KEEP,
};

/*
 * With no `paths`, restores everything. Gives {"workspace", "snapshot", "previous", "restarted"}.
 */
int rewind_restore(const struct caller *caller, const char *workspace, const char *ref,
                   char *const *paths, enum live_runs runs, json_t **out);

/* Gives the same, and "undone". */
int rewind_undo(const struct caller *caller, const char *workspace, bool force, enum live_runs runs,
                json_t **out);
