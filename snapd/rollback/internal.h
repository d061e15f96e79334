/* What restore and undo share. */
#pragma once

#include "snapd/catalog/journal_entry.h"
#include "snapd/rollback/rollback.h"
#include "snapd/runs/rerun.h"
#include "snapd/workspace/refs.h"

struct rollback {
    const struct caller *caller;
    struct workspace *workspace;
    struct snapshot target;
    struct tree source;                  /* restore's: the target's files */
    struct id previous;                  /* what was replaced */
    bool whole;                          /* the workspace became the target exactly */
    char *const *paths;                  /* restore's */
    const struct restore_request *joint; /* if that has a `target` */
    bool unsaved;                        /* the disk had no room for all of what was replaced */
    struct reruns *reruns;
    volume_editor *edit;
};

void rollback_release(struct rollback *rollback);

/* Refuses live runs, stops them or leaves them, as asked. */
int rollback_settle_runs(struct rollback *rollback, enum live_runs runs);

/* Keeps the present state, makes the edit, and journals it as a step with these details. */
int rollback_perform(struct rollback *rollback, volume_editor *edit, struct journal_entry entry,
                     json_t **out);

/* What was stopped is started again even if `result` says that the rollback then failed. */
int rollback_start_again(const struct caller *caller, const struct reruns *reruns, int result,
                         json_t **out);
