/* The catalog's record of one step of a workspace's journal. */
#pragma once

#include "snapd/catalog/records.h"

/* A run that was live during an edit, and how many parts of its marks cover the edit. */
struct live_run {
    json_int_t run, marks;
};

DEFINE_ARRAY(live_run_list, struct live_run);

struct journal_entry {
    enum step_kind kind;
    json_int_t time;
    struct id previous, snapshot; /* before and after the step */
    json_int_t since;             /* the workspace's `moved` before the step */
    const char *client;           /* the name that the request gave */
    const char *label, *message;
    const char *from;     /* a ref, as the user wrote it */
    struct strings paths; /* of a restore */
    json_t *exploration;  /* a client's summary, which only clients read */
    bool kept;            /* it does not expire while the workspace exists */

    json_int_t partner; /* of a restore of ".": the step that it was in the origin's history */

    /* Of a run. */
    json_int_t run;
    bool overlapped; /* another run was live at the same time */
    bool unsaved;    /* its files could not be saved */

    /* Of an undo. */
    json_int_t undoes;  /* the number of a step */
    const char *undone; /* that step's run or kind, for `log` */
    json_int_t passes;  /* later undos skip the steps from this one on; if 0, from `undoes` */

    /* Of a linger step: the run whose late writes it has, and how many parts of marks cover them.
     */
    json_int_t continues, marks;

    struct live_run_list beside; /* of an edit through the mount */
};

extern const struct schema journal_entry_schema;

enum {
    IN_LOG = FIELD_FLAGS /* a flag of its fields: `log` shows it as it is */
};

#define AUTO_JOURNAL_ENTRY AUTO(journal_entry_release)
DEFINE_RELEASE(journal_entry_release, journal_entry, journal_entry_schema)

/* Steps are numbered from 1. `out` starts as all zeroes. */
int journal_entry_load(struct store *store, struct id workspace, json_int_t number,
                       struct journal_entry *out);

struct journal {
    struct id workspace;
    json_int_t last; /* the `steps` of its record; any that were added since are read too */
};

/* Visits a journal's steps, oldest first, until `visit` returns nonzero. */
typedef int journal_visitor(void *context, json_int_t number, const struct journal_entry *entry);
int journal_entries_each(struct store *store, struct journal journal, journal_visitor *visit,
                         void *context);

/* The same for the newest `count` of them. */
int journal_newest_each(struct store *store, struct journal journal, size_t count,
                        journal_visitor *visit, void *context);

/* Whether `undo` takes back steps of this kind. */
bool kind_is_undoable(enum step_kind kind);
