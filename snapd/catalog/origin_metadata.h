/*
 * What matters about an origin but is not among its files: the ignore rules from outside it, which
 * directory it is, and the branch of a repository that holds it. Snapshots name these by a hash.
 */
#pragma once

#include "fs/merge/ignore.h"
#include "snapd/catalog/records.h"

/* Reads the rules of the repository that holds a directory, unless they ignore all of it. */
int outer_rules_read_above(const char *directory, struct outer_rules *out);

/* Compares the rules alone, and not which repository they are in. */
bool outer_rules_equal(const struct outer_rules *a, const struct outer_rules *b);

/* Without rules, the id is empty. */
int outer_rules_save(struct store *store, const struct outer_rules *outer, struct id *out);

/* Gives the rules that were saved, in the repository of `present`. */
int outer_rules_load(struct store *store, struct id id, const struct outer_rules *present,
                     struct outer_rules *out);

/* Finds the branch where the file HEAD does not have it, as git_head_ref() does. */
struct head_reader {
    int (*read)(char *const *environment, const char *origin, struct buf *out);
    char *const *environment;
};

/* Notes which directory of the host a path leads to, and its repository's branch. */
int origin_place_save(struct store *store, struct head_reader reader, const char *path,
                      struct id *out);

/* Returns 1 if two states of an origin are known to be of different directories. */
int origin_place_differs(struct store *store, const struct snapshot *one,
                         const struct snapshot *other);

/*
 * Returns 1 if a state of an origin was in a repository, after appending the ref that HEAD named,
 * or nothing if it was detached.
 */
int origin_branch(struct store *store, const struct snapshot *snapshot, const struct tree *files,
                  struct buf *out);
