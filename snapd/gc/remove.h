/* Removing workspaces and snapshots. It is durable when the call returns. */
#pragma once

#include "snapd/workspace/workspace.h"

struct remove_options {
    bool force;   /* end the workspaces' runs, and cut off the users of their mounts */
    bool discard; /* keep their last states only briefly */
};

/* Removes workspaces and @snapshots, after checking them all. Adds their names to `removed`. */
int remove_targets(const struct caller *caller, char *const *targets, struct remove_options options,
                   json_t *removed);
