/* Describing what there is. */
#pragma once

#include "snapd/catalog/records.h"
#include "snapd/core/daemon.h"

/* Adds fields to a workspace's row. All zeroes adds none. */
struct row_extension {
    int (*extend)(void *context, const struct workspace_record *record, json_t *row);
    void *context;
};

/* Gives {"workspaces"}. */
int listing_workspaces(struct daemon *daemon, struct row_extension extension, json_t **out);

struct log_request {
    const char *workspace; /* or NULL for all */
    char *const *paths;    /* only the steps that changed these, if there are any */
    bool graph;            /* "snapshots" is to have their ancestry */
    size_t limit;          /* of each list */
};

/* Gives {"entries"}, newest first. */
int listing_log(const struct caller *caller, const struct log_request *request, json_t **out);
