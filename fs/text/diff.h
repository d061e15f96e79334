/* How two texts differ, by line. It takes one bit for each of their bytes, and a few MiB. */
#pragma once

#include "fs/text/piece.h"

/* The bytes whose bits are clear are the same in both, in order. */
struct text_diff {
    struct text *old, *new;
    uint8_t *removed, *added;
};

int text_diff(struct text *old, struct text *new, struct text_diff *out);
void text_diff_release(struct text_diff *diff);

/* Moves on to the next edit, or from all zeroes to the first. Edits never touch each other. */
bool text_diff_next(const struct text_diff *diff, struct text_edit *edit);
