/* Refs, as users write them. */
#pragma once

#include "snapd/core/paths.h"
#include "snapd/workspace/workspace.h"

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

/* Finds a path, as users write it, in those files. `storage` backs `out`. */
int ref_find_path(const struct opened_ref *opened, const char *text, enum last_name last,
                  struct buf *storage, struct tree_path *out, struct error *error);

/*
 * If a ref starts with "." for a workspace, appends it with the workspace's name, which messages,
 * conflict markers and the journal should show. A "." that names nothing is not an error here.
 * In an origin, a time gives the directory's state if the workspace was behind it then.
 */
int ref_expand_dot(const struct caller *caller, const char *ref, struct buf *out);

/* If a ref is the name of no workspace but a removed one, appends the ref of its last state. */
int ref_expand_removed(const struct caller *caller, const char *ref, struct buf *out);

/* Opens a snapshot's files, or returns -ENOENT if it was removed. */
int snapshot_open(struct daemon *daemon, struct id id, struct tree *out);
