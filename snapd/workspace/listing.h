/* `ls`: the list of workspaces. */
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
