/*
 * Where workspaces are mounted. A run mounts its workspace in the store, until it is idle. A mount
 * that the user asked for is pinned: it stays, and comes back when the daemon starts again.
 */
#pragma once

#include "snapd/workspace/workspace.h"

/* Mounts the workspace if it is not: where it is pinned, or else in the store. */
int mounts_ensure(struct workspace *workspace, struct error *error);

/* Mounts and pins it. `directory` may be NULL. */
int mounts_pin(const struct caller *caller, struct workspace *workspace, const char *directory,
               bool allow_other);
int mounts_unpin(struct workspace *workspace, bool force, struct error *error);

/* These unmount, and leave the pin. The first also deals with live runs. */
int mounts_vacate(struct workspace *workspace, bool force, struct error *error);
int mounts_detach(struct workspace *workspace, bool force, struct error *error);

/* Clears what a dead daemon left, and mounts the pinned workspaces. */
int mounts_recover(struct daemon *daemon);
