/* How two trees differ, by path. The cost is that of what changed. */
#pragma once

#include "fs/tree/path.h"

/* Inode numbers are never a difference. */
enum diff_mode {
    DIFF_CONTENT,
    DIFF_LINKS_TOO, /* where there are hard links, an equal file in place of another differs */
    DIFF_TIMES_TOO, /* and so does one with another mtime */
};

/* The side that lacks the path is NULL. */
struct difference {
    struct tree_path where;
    const struct inode *old, *new;
};

enum {
    DIFF_PRUNE = INT32_MAX /* go on, but not below this path */
};

/* Giving anything else but 0 ends the walk, which then gives the same. */
typedef int diff_visitor(void *context, const struct difference *difference);

/*
 * Visits each path at or below `top` that differs: a directory before its entries, those by name.
 */
int diff_trees(const struct tree *old, const struct tree *new, struct tree_path top,
               enum diff_mode mode, diff_visitor *visit, void *context);

/* The same for the whole of every area. */
int diff_all_areas(const struct tree *old, const struct tree *new, enum diff_mode mode,
                   diff_visitor *visit, void *context);

/*
 * Leaves out what snapfs made for its own needs (generated.h): a side that has such a file becomes
 * NULL. Returns 1 if a difference remains.
 */
int diff_drop_generated(const struct tree *old, const struct tree *new,
                        struct difference *difference);

/* diff_trees() by content, with only the differences that then remain. */
int diff_own_files(const struct tree *old, const struct tree *new, struct tree_path top,
                   diff_visitor *visit, void *context);

/* A visitor that makes the walk return 1 if anything differs. */
int diff_stop_at_first(void *context, const struct difference *difference);

/* Returns 1 if two files have the same content and attributes, a directory's entries aside. */
int diff_alike(const struct tree *old_tree, const struct inode *old, const struct tree *new_tree,
               const struct inode *new);
