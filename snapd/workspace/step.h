/*
 * A step is one entry of a workspace's journal, written in one batch with the snapshot, labels and
 * records that it brings. Snapshots' parents say where content came from; the journal says what
 * was done, for `log` and `undo`.
 */
#pragma once

#include "snapd/workspace/workspace.h"

struct step {
    struct store *store;
    const char *kind;
    struct workspace_record record; /* as it will be */
    struct id previous;             /* the snapshot that the step starts from */
    json_t *details;                /* more fields for the entry; NULL without memory */
    struct snapshot made;           /* the new one, if the step has come to one */
    struct buf batch;
};

#define AUTO_STEP AUTO(step_release)

void step_begin(struct step *step, struct store *store, const struct workspace_record *record,
                const char *kind);
void step_release(struct step *step);

/* Makes `state` the record's current snapshot. Gives 1 if that took a new one, else 0. */
int step_reach(struct step *step, const struct tree_state *state);

struct merged {
    struct id from;
    struct scope scope;
    struct id rules;
    bool syncs; /* `from` is a scan of the origin, and what a merge passes over came too */
};

/* Makes `state` the current snapshot, as a new one with two parents. */
int step_merge(struct step *step, const struct tree_state *state, const struct merged *merged);

/* Names the caller's client, if it has one, in a step's details or a run's record. */
int step_sign(json_t *details, const struct caller *caller);

/* Every step is the caller's if it is no particular client. */
bool step_is_callers(const json_t *entry, const struct caller *caller);

/* Adds the journal's entry and the workspace's record to the batch. */
int step_finish(struct step *step);

/* Finishes and applies the step. The caller syncs. */
int step_commit(struct step *step, struct workspace *workspace);

/* Explains a failure to record a step whose files have changed already. Gives -EINPROGRESS. */
int step_unrecorded(const struct workspace *workspace, const char *kind, struct id previous,
                    int cause, struct error *error);

/* These give the snapshot of a state, or of the present one. Only a new one is journalled. */
int step_keep(struct workspace *workspace, const struct tree_state *state, const char *kind,
              struct id *out);
int step_snapshot(struct workspace *workspace, const char *kind, struct id *out);

/* Whether a journal's entry is of a kind that `undo` takes back. */
bool step_is_undoable(const json_t *entry);
