/* What an apply would make of a scanned origin. `apply` writes it, and `diff` shows it. */
#pragma once

#include "snapd/landing/origin.h"

struct apply_plan {
    struct origin *origin;
    struct drafts drafts;
    struct three_way three_way;
    struct strings paths; /* what the apply is limited to */
    struct snapshot source;
    struct id workspace;
    struct tree_state merged;
};

#define AUTO_APPLY_PLAN AUTO(apply_plan_release)

void apply_plan_release(struct apply_plan *plan);

/* All of these need the removal_lock. */

/* Chooses the sides for an apply of the ref that the origin was opened by. */
int apply_plan_choose(struct apply_plan *plan, char *const *paths);

/* The same for a plan whose source is set. */
int apply_plan_find_base(struct apply_plan *plan);

/* Returns -ENOTEMPTY, with the cause, if such an apply needs --force. */
int apply_plan_check(const struct apply_plan *plan);

/* Merges the sides into the scan. `label` names theirs in conflict markers. */
int apply_plan_merge(struct apply_plan *plan, const char *label);
