/* From a directory of the host to its workspaces. */
#pragma once

#include "client/flows/daemon_call.h"

/* Gives the rows of `ls`. */
int project_list(json_t **rows, json_t **answer);

/* The row of `ls` for the innermost workspace whose mount holds a real path, or NULL. */
json_t *project_mounted_at(const json_t *rows, const char *path);

/* Returns 1 with the nearest repository, or origin among `rows`, at or above a real path. */
int project_find_top(const json_t *rows, const char *path, struct buf *out);

/*
 * Locks a directory against other callers, waiting if need be. Closing the descriptor unlocks it.
 */
int project_lock(const char *path);

/*
 * Returns the `name` and `origin` of the workspace that is mounted at or was imported from a real
 * path, and imports and tracks it if there is none. `streams` may be NULL.
 */
int project_open(const char *path, const struct snapfs_streams *streams, json_t **answer);

/* Asks what "." means in a directory: its `workspace`, `origin`, `with_origin` and `cwd`. */
int project_locate(const char *directory, json_t **answer);

/*
 * If "." means nothing in a directory, imports and tracks the git repository around it, and returns
 * 1 with the result of that. Returns 0 if there is nothing to do. `directory` may be NULL.
 */
int project_import_repository(const char *directory, const struct snapfs_streams *streams,
                              json_t **answer);

/* A valid name for a workspace, PREFIX-TEXT or TEXT. Different texts give different names. */
json_t *project_name(const char *prefix, const char *text);
