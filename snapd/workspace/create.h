/* How workspaces begin and end. New ones are durable when the call returns, or none is made. */
#pragma once

#include "snapd/workspace/step.h"

enum {
    FORK_LIMIT = 10000 /* in one request */
};

/* Gives the snapshot that the forks start as. */
int create_forks(const struct caller *caller, const char *ref, const struct strings *names,
                 struct id *out);

/* The same, for forks that are removed when the daemon next starts, if they are still there. */
int create_throwaway_forks(const struct caller *caller, const char *ref,
                           const struct strings *names);

/* Completes the first step of a workspace, whose current snapshot holds `state`. */
int create_add_workspace(struct step *step, const char *name, const struct tree_state *state);

/* Applies a batch of such steps, if their names, up to a NULL, are still free. */
int create_publish(const struct caller *caller, char *const *names, const struct buf *batch);

/*
 * Removes a workspace that is locked and not mounted. The caller syncs. Its last state becomes its
 * current snapshot, so a removal by mistake can be taken back by forking that; a `throwaway` one
 * is kept only briefly. Returns 1 if that snapshot lacks writes that could not be stored.
 */
int workspace_retire(struct workspace *workspace, bool throwaway);
