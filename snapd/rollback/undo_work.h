/* What one step of the journal did, told apart from what others did meanwhile. */
#pragma once

#include "fs/merge/diff.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/catalog/run_record.h"
#include "snapd/workspace/workspace.h"

struct work {
    json_int_t number; /* of the step */
    json_int_t late;   /* of the step that continues it, or 0 */
    struct journal_entry entry;
    struct run_record record; /* empty unless `has_record` */
    bool has_record;
    struct phrase name; /* for messages */

    /* What work_open() gives. */
    struct snapshot start;
    struct tree_state end; /* all zeroes if `after` is the live tree */
    struct tree before, after;
    struct tree inner;  /* as the last step that was made during the run left it, or `before` */
    struct tree source; /* what undoing goes back to: `before`, with the changes of those steps */
    bool inner_expired;
    ARRAY(struct marks) marks; /* its run's, or for an edit those of the runs beside it */
    bool alone;                /* all that differs is its own */
};

void work_release(struct work *work);

/* Moves `entry` into `out`, which starts as all zeroes, and loads its run's record. */
int work_begin(struct store *store, json_int_t number, struct journal_entry *entry,
               struct work *out);

/* Adds "undone_from" and "undone_time" to the result of an undo. */
int work_report(const struct work *work, json_t *result);

/* Whether its run is of a format that had no marks. */
static inline bool work_is_unmarked(const struct work *work)
{
    return work->entry.run && !work->record.began;
}

/* Returns 1, with the trees open, if anything differs across it. The workspace is locked. */
int work_open(struct workspace *workspace, struct work *work, struct error *error);

enum owner {
    OWNER_STEP,
    OWNER_OTHER,
    OWNER_BOTH,
};

/* Visits what differs from `source` to `after`. */
typedef int work_visitor(void *context, const struct difference *difference, enum owner owner);
int work_each(const struct work *work, work_visitor *visit, void *context);
