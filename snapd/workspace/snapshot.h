/* Taking and labelling a snapshot. */
#pragma once

#include "snapd/workspace/workspace.h"

struct snapshot_request {
    const char *label, *message; /* either may be NULL */
    bool force;                  /* move the label, if it is taken */
};

/* Fails as taking the current snapshot would, but changes nothing. */
int snapshot_check(const struct workspace *workspace, const struct snapshot_request *request,
                   struct error *error);

/* The caller syncs. */
int snapshot_create(struct workspace *workspace, const struct snapshot_request *request,
                    struct error *error);

/* Gives {"workspace", "snapshot", "label"}. */
int snapshot_describe(const struct workspace *workspace, const struct snapshot_request *request,
                      json_t **out);
