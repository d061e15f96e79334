/* Where snapshots came from, and which states two of them have shared. */
#pragma once

#include "fs/base/map.h"
#include "snapd/catalog/records.h"

enum {
    BASE_NESTING_LIMIT = 16 /* of bases of bases; beyond it, the first of them stands for all */
};

struct ancestor {
    struct id id, synced, cancels, rules;
    struct id parent_ids[MAX_PARENTS];
    struct ancestor *parents[MAX_PARENTS]; /* NULL where there is none, or no record of it */
    struct scope scope;                    /* what came from the second parent */
    json_int_t pulled;                     /* when, or 0 if it was made here */
    json_int_t pushed;                     /* when it last was, or 0 */
    bool removed;
    unsigned children;
    uint64_t marks, cancelled; /* for the walk in progress */
};

DEFINE_ARRAY(ancestors, struct ancestor *);

struct ancestry {
    ARRAY(struct ancestor) nodes;
    struct ancestors order; /* every child before its parents */
    struct map index;       /* by id: one more than the place in `nodes` */
};

/* Loads some snapshots, with all their ancestors. */
int ancestry_load(struct store *store, const struct ids *tips, struct ancestry *out);
void ancestry_release(struct ancestry *ancestry);
struct ancestor *ancestry_find(const struct ancestry *ancestry, struct id id);

/* Visits a snapshot and then its first parents, until `visit` returns nonzero. */
int ancestry_each_first_parent(struct store *store, struct id tip,
                               int (*visit)(void *context, const struct snapshot *snapshot),
                               void *context);

/* Says whether a merge of this scope brought what is being asked about. */
struct merge_test {
    bool (*counts)(void *context, const struct scope *scope);
    void *context;
};

extern const struct merge_test whole_merges; /* counts only those that were of all paths */

/*
 * Adds to `out` the latest snapshots with files that both sides descend from. If a
 * later one has lost its files, it is put in `missing`.
 */
int ancestry_bases(const struct ancestry *ancestry, const struct ids *ours,
                   const struct ids *theirs, struct merge_test test, struct ids *out,
                   struct id *missing);

/* Adds to `out` a tip and all that it holds the whole of, each before its parents. */
int ancestry_list(const struct ancestry *ancestry, struct id tip, struct ids *out);

/* Returns 1 if the two have parted from a state that they shared, and `other` has gone on since. */
int ancestry_adds_to(const struct ancestry *ancestry, struct id first, struct id other);

/* Adds to `out` at least every other snapshot that a merge of two of the tips could start from. */
int ancestry_possible_bases(const struct ancestry *ancestry, const struct ids *tips,
                            struct ids *out);
