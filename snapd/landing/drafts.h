/* States that exist only while one request is answered, and the three-way merges that make them. */
#pragma once

#include "fs/merge/merge.h"
#include "snapd/workspace/refs.h"

struct drafts {
    struct daemon *daemon;
    ARRAY(struct volume *) volumes; /* each keeps a draft's objects from being collected */
};

#define AUTO_DRAFTS AUTO(drafts_release)

void drafts_release(struct drafts *drafts);

/* A volume that starts as `state`, and is closed with the drafts. */
int drafts_open(struct drafts *drafts, const struct tree_state *state, struct volume **out);

/* Keeps the objects of a state from a collection, until the drafts are released. */
int drafts_hold(struct drafts *drafts, const struct tree_state *state);

/* Changes a tree through a graft. `before` is the tree as it was, stored. */
struct grafting {
    const struct tree_state *source; /* NULL for `before` */
    int (*work)(void *context, struct graft *graft, const struct tree *before);
    void *context;
};

/* A volume_editor whose context is a struct grafting. */
int grafting_edit(void *context, struct tree *tree, const struct tree_state *before);

/* Replaces `state` with what the grafting makes of it. */
int drafts_graft(struct drafts *drafts, struct grafting grafting, struct tree_state *state);

/* A merge, from its sides to its outcome. */
struct three_way {
    struct tree_state base, theirs;
    const struct outer_rules *outer; /* with NULL, no file is ignored */
    struct id missing_base;          /* what `base` stands in for, if that has lost its files */
    char *const *paths, *const *barred, *const *excludes;
    struct database_watch watch;
    struct merge merge; /* the caller sets its labels */
    /* Called after the merge, with its trees and selection still open. May be NULL. */
    int (*then)(void *context, const struct merge_sides *sides, struct graft *graft);
    void *context;
};

#define AUTO_THREE_WAY AUTO(three_way_release)

void three_way_release(struct three_way *three_way);
struct grafting three_way_grafting(struct three_way *three_way);

/* Selects the paths that the merge covers: those that are named, and not ignored or barred. */
struct selection three_way_selection(const struct three_way *three_way, const struct tree *base,
                                     const struct tree *ours, const struct tree *theirs);
