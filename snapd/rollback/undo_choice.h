/* Choosing the step that an undo takes back. */
#pragma once

#include "snapd/rollback/undo_work.h"

/* With no run, snapshot or number, the latest of the caller's steps is wanted. */
struct undo_selector {
    const char *name;   /* as the user wrote it */
    json_int_t run;     /* the step of this run, */
    struct id snapshot; /* or the latest that reached this snapshot, */
    json_int_t number;  /* or this one */
    bool force;
};

/* Reads `r17`, or a snapshot's ref. Takes workspaces' locks. */
int undo_selector_parse(const struct caller *caller, const char *name,
                        struct undo_selector *selector);

/*
 * Whether a plain undo may take back this client's steps. A caller with no name may take back any.
 */
bool undo_is_callers(const struct caller *caller, const char *client);

/* Gives the step's work, open. The workspace is locked. */
int undo_choose(const struct caller *caller, struct workspace *workspace,
                const struct undo_selector *selector, struct work *out);
