/*
 * The mounts that no run is using. A workspace borrows one, with its standby, from its first live
 * run to its last. It gets the one that has the most of its files in the kernel's caches, so a new
 * fork starts as warm as its relatives are.
 *
 * - A mount serves only workspaces that come from one import.
 * - One that the user has mounted, or that anything may still hold, never comes here (handover.h).
 * - The calls that take a workspace need its lock.
 */
#pragma once

#include "snapd/workspace/workspace.h"

struct mount_pool *mount_pool_new(void);
void mount_pool_free(struct mount_pool *pool);

/* Gives a mount that shows these paths to a workspace that has none, if one is worth having. */
void mount_pool_lend(struct workspace *workspace, const struct area_paths *paths);

/* Takes the workspace's mount if it has no live run, and the mount is free to go. */
void mount_pool_take_back(struct workspace *workspace);

/* The workspace will not want its last mount again. */
void mount_pool_disown(const struct workspace *workspace);

/* These unmount: those that a workspace was the last to use, all, or those that are not wanted. */
void mount_pool_close_own(const struct workspace *workspace);
void mount_pool_close_all(struct mount_pool *pool);
void mount_pool_trim(struct mount_pool *pool);

size_t mount_pool_count(struct mount_pool *pool);
