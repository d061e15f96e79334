/* The states that a workspace has been in, in order, for `bisect`. */
#pragma once

#include "snapd/workspace/workspace.h"

/*
 * Lists the snapshots that still have their files, up to one of the present state. With `since`,
 * which may be NULL, the list starts with that ref, and goes back through ancestors to reach it.
 * The result's "workspace" is the one whose defaults its tests get: for `WS.origin`, WS.
 */
int timeline_list(const struct caller *caller, const char *workspace, const char *since,
                  json_t **out);
