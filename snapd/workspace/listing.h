/* Describing what there is. */
#pragma once

#include "snapd/core/daemon.h"

/* Gives {"workspaces"}. */
int listing_workspaces(struct daemon *daemon, json_t **out);

/*
 * Gives {"entries"}, newest first: the journal of one workspace, or of all if it is NULL, and only
 * the steps that changed `paths` if there are any. With `graph`, "snapshots" has their ancestry.
 */
int listing_log(const struct caller *caller, const char *workspace, char *const *paths, bool graph,
                json_t **out);
