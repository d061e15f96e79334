/*
 * What a run's step lacks: the writes of its processes that linger, and those that a full disk did
 * not take. Such a run stays an author, and has a key in the catalog, until its processes are gone
 * and a snapshot succeeds. A step of the kind "linger" then continues its own.
 */
#pragma once

#include "snapd/workspace/workspace.h"

/* Adds that key to the batch of the run's step. */
int late_writes_expect(struct buf *batch, json_int_t run);

/* Closes the authors that have ended, at the snapshot that the workspace has just taken. */
int late_writes_settle(struct workspace *workspace);

/* Closes those that an earlier daemon left. Call it before anything else can write. */
int late_writes_recover(struct daemon *daemon);
