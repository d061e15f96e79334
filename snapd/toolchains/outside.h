/*
 * The paths outside a project that its symlinks, editable installs and path dependencies name.
 *
 * They are noted from what `init` imports and from what the user then changes in the origin, and
 * never from what a run or `apply` has written. Of them, a run is shown only the Pythons of virtual
 * environments. The rest are named to the user, who may show them with --ro.
 */
#pragma once

#include "fs/tree/tree.h"
#include "snapd/catalog/catalog.h"

struct outside_path {
    char *path;     /* absolute */
    char *named_by; /* a file of the project */
};

struct outside {
    ARRAY(struct outside_path) paths;
    struct strings pythons; /* they stay, for the snapshots that link to them */
};

extern const struct schema outside_schema;

#define AUTO_OUTSIDE AUTO(outside_release)
DEFINE_RELEASE(outside_release, outside, outside_schema)

/* Notes what has changed from `old`, which may be NULL, to `new`. Returns 1 if `outside` has. */
int outside_survey(const struct tree *old, const struct tree *new, const char *origin,
                   struct outside *outside);

/* The record of the workspace that `init` made. If it has none, the usual Pythons are looked for.
 */
int outside_load(struct store *store, struct id root, const char *origin, struct outside *out);

/* Adds to a batch what a scan of the origin has changed in that record. */
int outside_follow_scan(struct store *store, struct id root, const char *origin,
                        const struct tree *const trees[2], struct buf *batch);

/* For a client: those that lie neither within one of `shown` nor in the tree's home or /tmp. */
int outside_list_unseen(const struct outside *outside, const struct strings *shown,
                        const struct tree *tree, const char *home, json_t **out);
