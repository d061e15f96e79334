/*
 * Where workspaces are mounted. A run mounts its workspace in the store, until it is idle. A mount
 * that the user asked for is pinned: it stays, and comes back when the daemon starts again.
 */
#pragma once

#include "snapd/history/workspace.h"

/* Mounts the workspace if it is not, for the daemon's own use. */
int mounts_ensure(struct workspace *workspace, struct error *error);

/* Mounts and pins it. `directory` may be NULL. */
int mounts_pin(const struct caller *caller, struct workspace *workspace, const char *directory,
               bool allow_other);
int mounts_unpin(struct workspace *workspace, bool force, struct error *error);

/* Unmounts, and leaves the catalog as it is. */
int mounts_detach(struct workspace *workspace, bool force, struct error *error);

/* Clears what a dead daemon left, and mounts the pinned workspaces. */
int mounts_recover(struct history *history);
