/* Removing the forks that hold no work. It is durable when the call returns. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

struct prune_request {
    int64_t older_than; /* leave the forks that had a step within so many nanoseconds */
    bool dry_run;
    bool force; /* ignored files and the home are no reason to keep a fork */
    struct progress *progress;
};

/* Gives {"removed", "kept"}. */
int prune_forks(const struct caller *caller, const struct prune_request *request, json_t **out);
