/* Refusing an edit of a workspace that would damage a database. */
#pragma once

#include "snapd/workspace/workspace.h"

/* The trees on both sides of an edit that can still be taken back. */
struct guarded_edit {
    const struct workspace *workspace;
    const struct tree *before, *after;
    struct error *error;
};

/*
 * For an edit that knows nothing of databases. Returns -EBUSY if it changes one that a process has
 * open, and -EINVAL if it puts new content under the log of the old.
 */
int database_guard_files(const struct guarded_edit *edit);

/* The same for an edit of one path. */
int database_guard_path(const struct guarded_edit *edit, struct tree_path where);

/* For an edit that takes databases whole. Gives only -EBUSY: damage must not stop a restore. */
int database_guard_rewind(const struct guarded_edit *edit);
