/* How workspaces begin and end. New ones are durable when the call returns, or none is made. */
#pragma once

#include "snapd/history/step.h"

enum {
    FORK_LIMIT = 10000 /* in one request */
};

/* `names` is a list of strings. Gives the snapshot that the forks start as. */
int create_forks(const struct caller *caller, const char *ref, const struct buf *names,
                 struct id *out);

/* Completes the first step of a workspace, whose current snapshot holds `state`. */
int create_add_workspace(struct step *step, const char *name, const struct tree_state *state);

/* Applies a batch of such steps, if their names, up to a NULL, are still free. */
int create_publish(const struct caller *caller, char *const *names, const struct buf *batch);

/*
 * Removes a workspace that is locked and not mounted. The caller syncs. Its snapshots stay until a
 * collection, so a removal by mistake can be taken back by forking the last of them.
 */
int workspace_retire(struct workspace *workspace);
