/* Which run changed which file: the marks of fs/tree/authors.h, in a workspace and the catalog. */
#pragma once

#include "snapd/workspace/workspace.h"

/* Starts marking for a run, as from the snapshot `before`. Needs the workspace's lock. */
int authorship_begin(struct workspace *workspace, json_int_t run, struct id before);

/* Notes, as one writer's work, all that differs between two states of a volume that is locked. */
int authorship_note_changes(struct authors *authors, writer_id writer, const struct tree *old,
                            const struct tree *new);

/* Adds the first `parts` of a run's stored marks. */
int authorship_load(struct store *store, json_int_t run, json_int_t parts, struct marks *out);

/* Gives how many parts of a run's marks are stored. The workspace is locked. */
int authorship_count_parts(struct workspace *workspace, json_int_t run, json_int_t *out);

/* Deletes the marks of the runs that have no record. */
int authorship_sweep(struct store *store);
