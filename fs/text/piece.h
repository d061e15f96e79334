/*
 * Pieces of texts that are small enough for libgit2, which needs some 200 bytes for each line.
 * However many threads ask, it works on only one large piece at a time.
 */
#pragma once

#include "fs/text/text.h"

/* Of all the sides of a piece together. */
#define PIECE_BYTES (6 * MIB)
#define PIECE_LINES 120000

struct piece_side {
    struct text *text;
    struct slice slice; /* whole lines */
};

struct merge_labels {
    const char *ours, *theirs;
};

/* Comes before any call into libgit2. */
void libgit2_prepare(void);

bool piece_fits(const struct piece_side *sides, size_t count);

/* Lines of an old text, and the lines of a new one that take their place. */
struct text_edit {
    struct slice old, new;
};

DEFINE_ARRAY(text_edits, struct text_edit);

/* Appends the edits, in order, that make the second side of the first. */
int piece_diff(const struct piece_side sides[2], struct text_edits *edits);

/* Merges the base, ours and theirs. Returns 1 if it wrote conflict markers, else 0. */
int piece_merge(const struct piece_side sides[3], struct merge_labels labels, struct sink sink);
