/* Three-way merge of texts of any size, by line. */
#pragma once

#include "fs/text/piece.h"

/* Returns 1 if it wrote conflict markers, else 0. */
int text_merge(struct text *base, struct text *ours, struct text *theirs,
               struct merge_labels labels, struct sink sink);
