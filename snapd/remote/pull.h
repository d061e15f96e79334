/* Making a workspace, and perhaps a run, of what a remote has under a name. */
#pragma once

#include "snapd/remote/remote.h"

struct pull_request {
    const char *name;      /* NULL for the remote's only one */
    const char *workspace; /* NULL for the same name */
};

/*
 * `remote` is yet to be opened. Returns {"name", "workspace", "snapshot", "run", "needs_home",
 * "dropped", "left_out"}. It is durable when it returns, or makes nothing.
 */
int pull(const struct caller *caller, struct remote *remote, const struct pull_request *request,
         json_t **out);
