/* Labelling, configuring and removing. Each change is durable when the call returns. */
#pragma once

#include "snapd/history/workspace.h"

struct snapshot_request {
    const char *label, *message; /* either may be NULL */
    bool force;                  /* move the label, if it is taken */
};

int manage_snapshot(struct workspace *workspace, const struct snapshot_request *request,
                    struct error *error);

/* Applies the options among the fields of `request` to the defaults, or to none if `reset`. */
int manage_config(struct workspace *workspace, json_t *request, bool reset, struct error *error);

struct remove_options {
    bool force;   /* end the workspaces' runs, and cut off the users of their mounts */
    bool discard; /* keep their last states only briefly */
};

/* Removes workspaces and @snapshots, after checking them all. Adds their names to `removed`. */
int manage_remove(const struct caller *caller, char *const *targets, struct remove_options options,
                  json_t *removed);
