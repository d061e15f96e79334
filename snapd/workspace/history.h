/*
 * The history of an origin, `WS.origin`. It is a workspace with no name in the catalog and no
 * volume, so it has a journal, labels and refs like any other. Its current snapshot is the origin's
 * tip, and the origin's lock guards each move.
 */
#pragma once

#include "fs/base/clock.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/workspace/workspace.h"

#define CHECKPOINT_SPACING_LIMIT (3600 * SECOND) /* of the oldest ones */

/* `root` is the workspace that `init` made. */
struct id history_id(struct id root);

/* Makes the record if there is none yet. */
int history_ensure(struct daemon *daemon, struct id root);
int history_open(struct daemon *daemon, struct id root, struct workspace **out);

/*
 * Applies a batch, with `tip` as the current snapshot. Unless `entry` is NULL, that is a step; it
 * starts at the entry's `previous`, if that is set.
 */
int history_move(struct workspace *history, struct id tip, const struct journal_entry *entry,
                 struct buf *batch);

/* Returns 1 if the current snapshot differs from an earlier one, or that has lost its files. */
int history_files_differ(const struct workspace *history, struct id earlier);

/* Adds a step if the files differ from those of the last one. */
int history_checkpoint(struct workspace *history);

/* Returns 1 if a project has more than dot files, which `rm -rf *` leaves, and a lost+found. */
int project_has_visible_entry(const struct tree *tree);

/* Renames the workspaces that format 1 allowed to have the name of a history. */
int histories_claim_names(struct daemon *daemon);
