/*
 * The verbs on the directory that the user works in. `root` is the workspace that `init` made of
 * it. `both` means that "." has named the two together. No caller holds a lock.
 */
#pragma once

#include "snapd/landing/origin.h"
#include "snapd/rollback/rollback.h"
#include "snapd/workspace/snapshot.h"

/* Opens the origin, whose options are set, and brings its tip up to date. */
int directory_scan(const struct caller *caller, struct id root, struct progress *progress,
                   struct origin *origin);

enum freshness {
    FRESH_IF_POSSIBLE, /* no failure is an error */
    FRESH_OR_FAIL,
};

/* Checkpoints the directory, and with `both` brings its changes into the workspace. */
int directory_refresh(const struct caller *caller, struct id root, bool both,
                      enum freshness freshness, struct progress *progress);

/* Brings an open origin's tip into its workspace, unless something stands in the way. */
void directory_sync_if_possible(const struct origin *origin);

/*
 * Gives {"workspace", "snapshot", "label", "unreadable"}, and with `both` also "origin_snapshot"
 * and "not_updated".
 */
int directory_snapshot(const struct caller *caller, struct id root, bool both,
                       const struct snapshot_request *request, struct progress *progress,
                       json_t **out);

/* Marks the start of an agent's tool call, or with a message makes what it changed a step. */
int directory_note_edit(const struct caller *caller, struct id root, const char *message,
                        struct progress *progress, json_t **out);

/* So that the directory is not written for a rollback that its workspace would then refuse. */
int directory_check_no_runs(const struct caller *caller, struct id root, enum live_runs runs);

/* These give what their namesakes in rollback.h do, and "origin" if the directory was written. */
int directory_restore(const struct caller *caller, struct id root, bool both,
                      const struct restore_request *request, struct progress *progress,
                      json_t **out);
int directory_undo(const struct caller *caller, struct id root, bool both,
                   const struct undo_request *request, struct progress *progress, json_t **out);

/* settings.c. The first makes a workspace, and all that share its origin, use another path. */
int directory_point_to(const struct caller *caller, struct id workspace, const char *path);
int directory_set_tracked(const struct caller *caller, struct id workspace, bool tracked);
