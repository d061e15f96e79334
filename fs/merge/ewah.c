#include "fs/merge/ewah.h"

#include "fs/base/bytes.h"

enum {
    HEADER = 8, /* the count of bits, and that of words */
    WORD = 8,
    TRAILER = 4,
};

struct ewah ewah_open(const uint8_t *at, const uint8_t *end, const uint8_t **next)
{
    uint64_t room = (uint64_t)(end - at),
             size = room < HEADER ? 0 : (uint64_t)get_be32(at + 4) * WORD;
    bool whole = room >= HEADER + size + TRAILER;
    *next = whole ? at + HEADER + size + TRAILER : end;
    return whole ? (struct ewah){.at = at + HEADER, .end = at + HEADER + size} : (struct ewah){0};
}

static uint64_t next_word(struct ewah *bitmap)
{
    while (!bitmap->fills) {
        if (bitmap->at == bitmap->end)
            return 0;
        uint64_t word = get_be64(bitmap->at);
        bitmap->at += WORD;
        if (bitmap->literals) {
            bitmap->literals--;
            return word;
        }
        bitmap->fill = word & 1 ? UINT64_MAX : 0;
        bitmap->fills = word >> 1 & UINT32_MAX;
        bitmap->literals = word >> 33;
    }
    bitmap->fills--;
    return bitmap->fill;
}

bool ewah_next(struct ewah *bitmap)
{
    if (!bitmap->bits) {
        bitmap->word = next_word(bitmap);
        bitmap->bits = 64;
    }
    return bitmap->word >> (64 - bitmap->bits--) & 1;
}
