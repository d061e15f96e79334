/* How two trees differ, by path. The cost is that of what changed. */
#pragma once

#include "fs/tree/path.h"

/* Times, inode numbers and link counts are no difference. The side that lacks the path is NULL. */
struct difference {
    struct tree_path where;
    const struct inode *old, *new;
};

/* Giving anything but 0 ends the walk, which then gives the same. */
typedef int diff_visitor(void *context, const struct difference *difference);

/* Visits each path at or below `top` that differs: a directory before its entries, those by name.
 */
int diff_trees(const struct tree *old, const struct tree *new, struct tree_path top,
               diff_visitor *visit, void *context);

/* The same for the whole of every area. */
int diff_all_areas(const struct tree *old, const struct tree *new, diff_visitor *visit,
                   void *context);

/* A visitor that makes the walk give 1 if anything differs. */
int diff_stop_at_first(void *context, const struct difference *difference);
