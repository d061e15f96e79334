/*
 * Forks inherit their parent's unapplied work, and the first of them to be applied writes it to the
 * origin. Reverting that apply must leave the work there for a fork that was applied later. That
 * later apply then counts as having written it, so that reverting it takes the work back too.
 */
#pragma once

#include "snapd/landing/origin.h"

/* A later apply, and the snapshot that replaces its `before`. */
struct handover {
    struct id planned;
    struct snapshot before;
};

DEFINE_ARRAY(handovers, struct handover);

/* Adds such work to `goal`, the state that a revert goes back to. Needs the removal lock. */
int inherited_keep(const struct origin *origin, struct drafts *drafts,
                   const struct apply_record *reverted, struct tree_state *goal,
                   struct handovers *out);

/* Updates the later applies once the revert is written. */
int inherited_hand_over(struct origin *origin, const struct handovers *handovers,
                        struct buf *batch);
