/* What a push left out as secret is missing from pulled work, though nobody has deleted it. */
#pragma once

#include "snapd/catalog/ancestry.h"
#include "snapd/landing/drafts.h"

/*
 * Takes such files and tokens out of a merge's base too, so that they count as added by the side
 * that has them. `ancestry` is that of the two sides.
 */
int missing_secrets_adjust_base(struct drafts *drafts, const struct ancestry *ancestry,
                                const struct id sides[2], struct tree_state *base);
