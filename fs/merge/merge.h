/* Three-way merge of projects, by path. */
#pragma once

#include "fs/merge/changes.h"
#include "fs/merge/database.h"
#include "fs/merge/graft.h"
#include "fs/text/merge.h"

struct conflict {
    char *path;
    const char *kind;
};

DEFINE_ARRAY(conflicts, struct conflict);

/* The trees are stored. */
struct merge_sides {
    const struct tree *base, *ours;
    struct selection *selection; /* of their changes */
    struct database_watch watch;
};

struct merge {
    struct merge_labels labels;
    struct conflicts conflicts;
    struct passed_over passed_over;
    struct strings withheld; /* files that stay ours, since only our rules ignore them */
    bool offered;            /* they had a change to bring, even if we had it too */
};

/*
 * Brings their changes into a graft, whose tree is as ours and whose source is theirs. What
 * conflicts is written too, so that no version is lost: text with markers, an edited file despite
 * its deletion, and otherwise theirs beside ours, as NAME~theirs.
 */
int merge_trees(struct merge *merge, const struct merge_sides *sides, struct graft *graft);
void merge_release(struct merge *merge);

static inline size_t merge_conflict_count(const struct merge *merge)
{
    return merge->conflicts.count;
}
