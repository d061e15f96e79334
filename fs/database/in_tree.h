/* The databases in a tree. */
#pragma once

#include "fs/database/classify.h"

struct tree_source {
    struct database_source source;
    const struct tree *tree;
    enum area area;
    file_id directory, file; /* the first is 0 if there was no such directory */
    size_t length;           /* of the path that was entered last, */
    uint64_t hash;           /* and its hash, or 0 */
};

struct tree_source tree_source(const struct tree *tree, enum area area);

/* Whatever is at a path, or else an inode whose mode is 0. The tree may be NULL. */
int database_lookup(const struct tree *tree, struct tree_path where, struct inode *out);

/*
 * Adds the paths of the members that a tree has to a list of strings, which it leaves sorted and
 * without repeats. The tree may be NULL.
 */
int database_list(const struct database *database, const struct tree *tree, enum area area,
                  struct strings *paths);
