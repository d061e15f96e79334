/* Refs and paths, as users write them. */
#pragma once

#include "fs/tree/path.h"
#include "snapd/history/workspace.h"

/*
 * Gives the snapshot that a ref names. For a bare workspace one is taken, and the caller syncs.
 * `through` is the workspace by way of which it was named. The caller holds the removal_lock.
 */
int ref_snapshot(const struct caller *caller, const char *ref, struct snapshot *out,
                 struct id *through);

/* The files that a ref names, which stay readable whatever is removed or collected meanwhile. */
struct opened_ref {
    struct tree tree;
    struct workspace_record record; /* of the workspace that they belong to */
    struct volume *anchor;
};

#define AUTO_REF AUTO(ref_close)

/* `out` starts as all zeroes. */
int ref_open(const struct caller *caller, const char *ref, struct opened_ref *out);
void ref_close(struct opened_ref *opened);

/* Opens a snapshot's files, or gives -ENOENT if it was removed. */
int snapshot_open(struct history *history, struct id id, struct tree *out);

/* Reads `PATH`, `home:PATH` and so on, or an absolute path in the origin. `storage` backs `out`. */
int user_path_parse(const char *text, const char *origin, struct buf *storage,
                    struct tree_path *out, struct error *error);

/* "" for the project, or "home:" and so on. */
const char *user_path_prefix(enum area area);
