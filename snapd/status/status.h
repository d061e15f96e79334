/* The verbs that say where workspaces stand. docs/protocol.md describes their results. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/core/daemon.h"

int status_describe(const struct caller *caller, const char *name, struct progress *progress,
                    json_t **out);

/* listing_workspaces(), with "unapplied" and "runs" in each row. No directory is scanned. */
int status_list(const struct caller *caller, json_t **out);

/*
 * How many paths a workspace's directory is known to have changed that the workspace lacks. It is
 * -1 for a snapshot, without a directory, and after any failure.
 */
json_int_t status_behind(const struct caller *caller, const char *ref);
