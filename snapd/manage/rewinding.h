/* What restore and undo share. */
#pragma once

#include "snapd/history/refs.h"
#include "snapd/manage/rewind.h"
#include "snapd/runs/revival.h"

struct rewind {
    const struct caller *caller;
    struct workspace *workspace;
    struct snapshot target;
    struct tree source; /* restore's: the target's files */
    struct id previous; /* what was replaced */
    bool whole;         /* the workspace became the target exactly */
    char *const *paths; /* restore's */
    bool unsaved;       /* the disk had no room for all of what was replaced */
    struct buf *revivals;
    volume_editor *edit;
};

void rewind_release(struct rewind *rewind);

/* Refuses live runs, stops them or leaves them, as asked. */
int rewind_settle_runs(struct rewind *rewind, enum live_runs runs);

/* Keeps the present state, makes the edit, and journals it as a step of this kind. */
int rewind_perform(struct rewind *rewind, volume_editor *edit, const char *kind, json_t *details,
                   json_t **out);

/* What was stopped is started again even if `result` says that the rewind then failed. */
int rewind_start_again(const struct caller *caller, const struct buf *revivals, int result,
                       json_t **out);
