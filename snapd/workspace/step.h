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

/* Explains a failure to record a step whose files have changed already. Returns -EINPROGRESS. */
int step_unrecorded(const struct workspace *workspace, enum step_kind kind, struct id previous,
                    int cause, struct error *error);

/* These snapshot a given state, or the present one. They add a step only if it has changed. */
int step_keep(struct workspace *workspace, const struct tree_state *state, enum step_kind kind,
              struct id *out);
int step_snapshot(struct workspace *workspace, enum step_kind kind, struct id *out);
