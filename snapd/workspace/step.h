/*
 * A step is one entry of a workspace's journal, written in one batch with the snapshot, labels and
 * records that it brings. Snapshots' parents say where content came from; the journal says what
 * was done, for `log` and `undo`.
 */
#pragma once

#include "snapd/catalog/journal_entry.h"
#include "snapd/workspace/workspace.h"

/* It borrows what `record` and `entry` point to. */
struct step {
    struct store *store;
    struct workspace_record record; /* as it will be after the step */
    struct journal_entry entry;
    struct snapshot made; /* the new snapshot, if the step needs one */
    struct buf batch;
};

#define AUTO_STEP AUTO(step_release)

/* These start a step at the current snapshot. `entry` has its kind and any details. */
struct step step_begin(const struct workspace *workspace, struct journal_entry entry);
struct step step_begin_at(struct store *store, const struct workspace_record *record,
                          struct journal_entry entry);
void step_release(struct step *step);

/* Makes `state` the record's current snapshot. Returns 1 if that took a new one, else 0. */
int step_reach(struct step *step, const struct tree_state *state);

struct merged {
    struct id from;
    struct scope scope; /* borrowed */
    struct id rules;
    bool syncs; /* `from` is a scan of the origin, and what a merge passes over came too */
};

/* Makes `state` the current snapshot, as a new one with two parents. */
int step_merge(struct step *step, const struct tree_state *state, const struct merged *merged);

/* Adds the journal's entry and the workspace's record to the batch. */
int step_finish(struct step *step);

/* Finishes and applies the step. The caller syncs. */
int step_commit(struct step *step, struct workspace *workspace);

/* An edit of a workspace's files that is a step. */
struct step_edit {
    struct journal_entry entry;
    volume_editor *edit;
    /* Makes the step reach `after`. Returns 1, or 0 if there is to be no step after all. */
    int (*reach)(void *context, struct step *step, const struct tree_state *after);
    void *context;
    enum if_full if_full;
};

/*
 * Stores the files and the step in one batch. If a crash could come between them, what a merge or a
 * restore had brought would pass for the workspace's own work. The step begins after the edit,
 * which may itself add a snapshot to the journal. The caller syncs.
 */
int step_perform(struct workspace *workspace, struct step_edit edit, struct tree_state *after);

/* Explains a failure that came after step_perform(). Returns -EINPROGRESS. */
int step_unrecorded(const struct workspace *workspace, enum step_kind kind, struct id previous,
                    int cause, struct error *error);

/* These snapshot a given state, or the present one. They add a step only if it has changed. */
int step_keep(struct workspace *workspace, const struct tree_state *state, enum step_kind kind,
              struct id *out);
int step_snapshot(struct workspace *workspace, enum step_kind kind, struct id *out);
