/* Reading git's compressed bitmaps bit by bit. gitformat-bitmap(5) gives the format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a bitmap with no bit set. */
struct ewah {
    const uint8_t *at, *end;
    uint64_t fill, fills, literals; /* a word to repeat, how often, and how many words follow it */
    uint64_t word;
    unsigned bits; /* that are left of it */
};

/* Borrows the bytes. `next` gets the end of the bitmap, which is never beyond `end`. */
struct ewah ewah_open(const uint8_t *at, const uint8_t *end, const uint8_t **next);

/* The next bit, or false beyond the last. */
bool ewah_next(struct ewah *bitmap);
