/* Which steps of a workspace's journal are recent, and how to walk over those that have expired. */
#pragma once

#include "snapd/catalog/journal_entry.h"

/*
 * Gives the entry of step `*number`. If that has expired and had changed no file, `*number` moves
 * back to the nearest step that is there. Returns -ENOENT at the start of the journal, and where a
 * step that changed something has expired.
 */
int journal_step_at(struct store *store, struct id workspace, json_int_t *number,
                    struct journal_entry *out);

/* What a step changed. */
enum step_weight {
    CHANGED_NOTHING,
    CHANGED_OTHER_AREAS, /* the home, /tmp or the image's files */
    CHANGED_PROJECT,
    STEP_WEIGHTS,
};

struct journal_step {
    json_int_t number, time, run;
    struct id previous, snapshot;
    enum step_kind kind;
    enum step_weight weight;
    bool undoable, kept;
    bool heavy; /* counts as CHANGED_PROJECT: its changes are unknown, or it is an undo */
    bool recent;
};

DEFINE_ARRAY(journal_steps, struct journal_step);

struct journal_limits {
    json_int_t count; /* 0 is no limit */
    int64_t since;
};

/*
 * Lists the steps in order. A step is recent if it is younger than `since`,
 * and fewer than `count` later steps weigh as much as it does.
 */
int journal_list(struct daemon *daemon, struct journal journal, struct journal_limits limits,
                 struct journal_steps *out);

/* Adds to a batch what journal_step_at() must know before the steps that are not recent expire. */
int journal_put_gaps(struct store *store, struct journal journal, const struct journal_steps *steps,
                     struct buf *batch);
