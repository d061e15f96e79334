/* Sending a snapshot, or a run with its recording, to a remote. */
#pragma once

#include "snapd/remote/remote.h"

struct push_request {
    const char *source; /* a ref or a run */
    const char *name;
    bool with_home, with_secrets;
};

/*
 * `remote` is yet to be opened. Returns {"name", "snapshot", "run", "needs_home", "dropped",
 * "left_out", "overwritten"}. The name appears last, so a failure leaves what it stood for as it
 * was.
 */
int push(const struct caller *caller, struct remote *remote, const struct push_request *request,
         json_t **out);
