/* Where two texts that are too large to be compared at once can both be cut. */
#pragma once

#include "fs/text/piece.h"

/* The starts of two lines that very likely correspond. */
struct anchor {
    uint64_t old, new;
};

DEFINE_ARRAY(anchors, struct anchor);

/* Fills `out` with anchors that rise on both sides. There may be none. */
int anchors_find(const struct piece_side sides[2], struct anchors *out);
