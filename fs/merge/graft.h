/*
 * Making chosen paths of a tree what they are in another, sharing the data.
 *
 * What is changed gets the present time, or make would take old build outputs for fresh. Among
 * themselves, the changed files keep the order of their times in the source.
 */
#pragma once

#include "fs/base/map.h"
#include "fs/database/classify.h"
#include "fs/merge/diff.h"

struct graft {
    struct tree *tree;             /* in a transaction of the caller's */
    const struct tree *source;     /* stored */
    bool is_in_edit;               /* within volume_edit(), where it may store as it goes */
    struct map copies;             /* of files with several names, by their ids in the source */
    ARRAY(struct changed) changed; /* for their times */
    struct map databases;          /* those that are grafted, by their keys */
    struct database_memo memo;
};

#define AUTO_GRAFT AUTO(graft_release)

/* Grafts one path, without a directory's entries, unless it has to remove them. */
int graft_path(struct graft *graft, struct tree_path where);

/* The same, as a diff_visitor. */
int graft_difference(void *graft, const struct difference *difference);

/* Counts a file among the changed ones, as if it had this time in the source. */
int graft_stamp(struct graft *graft, file_id id, struct timespec source_time);

/* Sets the times. */
int graft_finish(struct graft *graft);
void graft_release(struct graft *graft);

/* Stores what the graft has changed so far, and lets that memory go, if it exceeds `limit`. */
int graft_store_beyond(struct graft *graft, size_t limit);
