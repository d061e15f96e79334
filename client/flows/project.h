/* From a directory of the host to its workspaces. */
#pragma once

#include "client/flows/daemon_call.h"

/* The row of `ls` for the innermost workspace whose mount holds a real path, or NULL. */
json_t *project_mounted_at(const json_t *rows, const char *path);

/* The row of `ls` for the workspace that was imported from a real path, or NULL. */
json_t *project_imported_from(const json_t *rows, const char *path);

/*
 * Locks a directory against other callers, waiting if need be. Closing the descriptor unlocks it.
 */
int project_lock(const char *path);

/*
 * Returns the `name` and `origin` of the workspace that is mounted at or was imported from a real
 * path, and imports it if there is none. `streams` may be NULL.
 */
int project_open(const char *path, const struct snapfs_streams *streams, json_t **answer);

/* A valid name for a workspace, PREFIX-TEXT or TEXT. Different texts give different names. */
json_t *project_name(const char *prefix, const char *text);
