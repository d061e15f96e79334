/*
 * Where workspaces are mounted. A run gets a mount in the store, from the pool if it can. A mount
 * that the user asked for is pinned: it stays, and comes back when the daemon starts again.
 *
 * A run's mount is framed, so the project is not its root. It is replaced when the user asks for a
 * mount; while runs live it cannot be, and the user gets a symlink to the project in it.
 */
#pragma once

#include "snapd/workspace/workspace.h"

/* Mounts the workspace if it is not: where it is pinned, or else in the store. */
int mounts_ensure(struct workspace *workspace, struct error *error);

/* The same for a run: unless the user has it mounted, the mount is framed to show these paths. */
int mounts_ensure_for_run(struct workspace *workspace, const struct area_paths *paths,
                          struct error *error);

/* Appends the path at which the user finds the project of a pinned workspace. */
int mounts_pinned_path(const struct workspace *workspace, struct buf *out);

/* Mounts and pins it. `directory` may be NULL. */
int mounts_pin(const struct caller *caller, struct workspace *workspace, const char *directory,
               bool allow_other);

/* These undo that. The second, which is for a removal, leaves its last mount in the pool. */
int mounts_unmount(struct workspace *workspace, bool force, struct error *error);
int mounts_unpin(struct workspace *workspace, bool force, struct error *error);

/* These unmount, and leave the pin. The first also deals with live runs. */
int mounts_vacate(struct workspace *workspace, bool force, struct error *error);
int mounts_detach(struct workspace *workspace, bool force, struct error *error);

/* Clears what a dead daemon left, and mounts the pinned workspaces. */
int mounts_recover(struct daemon *daemon);
