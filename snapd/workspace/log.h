/* `log`: the steps of one or all workspaces, and the graph of their snapshots. */
#pragma once

#include "client/proto/json.h"
#include "snapd/core/daemon.h"

struct log_request {
    const char *workspace; /* or NULL for all */
    char *const *paths;    /* only the steps that changed these, if there are any */
    bool graph;            /* "snapshots" is to have their ancestry */
    size_t limit;          /* of each list */
};

/* Gives {"entries"}, newest first. */
int log_describe(const struct caller *caller, const struct log_request *request, json_t **out);
