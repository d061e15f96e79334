/* Taking and labelling a snapshot. It is durable when the call returns. */
#pragma once

#include "snapd/workspace/workspace.h"

struct snapshot_request {
    const char *label, *message; /* either may be NULL */
    bool force;                  /* move the label, if it is taken */
};

int snapshot_create(struct workspace *workspace, const struct snapshot_request *request,
                    struct error *error);
