/*
 * Patience diff on a sample. A run of lines that occurs just once on each side gives an anchor, and
 * the longest chain of them that rises on both sides is taken. Runs are sampled by their hashes, so
 * both sides pick the same. Long runs are unique even where lines repeat, and short ones survive
 * dense edits, so several lengths are tried.
 *
 * An anchor is only advice: a wrong one makes a diff longer, never false.
 */
#include "fs/text/anchors.h"

#include <xxhash.h>

enum {
    SAMPLES = 8192, /* of the longer side, on average */
    SLOTS = 4 * SAMPLES,
    LONGEST_RUN = 32,
};

#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

struct sample {
    uint64_t hash, at[2];
    uint32_t count[2];
};

struct sampler {
    size_t run;         /* lines */
    uint64_t threshold; /* below which a hash is sampled */
    struct sample *slots;
    size_t used;
};

static uint64_t hash_line(struct text *text, struct slice line)
{
    size_t length;
    const char *bytes = text_peek(text, line, &length);
    char start[256];
    size_t hashed = min_u64(slice_length(line), sizeof(start) - 1);
    if (length < hashed) {
        text_string(text, line, start, sizeof(start));
        bytes = start;
    }
    return XXH3_64bits(bytes, hashed) + slice_length(line);
}

static void note(struct sampler *sampler, size_t side, uint64_t hash, uint64_t at)
{
    struct sample *slot = &sampler->slots[hash % SLOTS];
    while (slot->count[0] && slot->hash != hash)
        slot = &sampler->slots[(size_t)(slot + 1 - sampler->slots) % SLOTS];
    if (!slot->count[0] && (side == 1 || ++sampler->used > SLOTS / 2))
        return;
    slot->hash = hash;
    slot->at[side] = at;
    slot->count[side]++;
}

/* Notes each run at its last line. The hash of a run is a polynomial in those of its lines. */
static void sample_side(struct sampler *sampler, size_t side, struct piece_side lines)
{
    uint64_t recent[LONGEST_RUN] = {0}, rolling = 0, power = 1;
    for (size_t i = 0; i < sampler->run; i++)
        power *= MULTIPLIER;
    size_t oldest = 0;
    for (uint64_t at = lines.slice.start; at < lines.slice.end;) {
        struct slice line = text_line(lines.text, at);
        uint64_t hash = hash_line(lines.text, line);
        rolling = rolling * MULTIPLIER + hash - recent[oldest] * power;
        recent[oldest] = hash;
        oldest = oldest + 1 == sampler->run ? 0 : oldest + 1;
        if (rolling <= sampler->threshold)
            note(sampler, side, rolling, at);
        at = line.end;
    }
}

static int compare_old(const void *a, const void *b)
{
    return compare_u64(((const struct anchor *)a)->old, ((const struct anchor *)b)->old);
}

static int find_unique(struct sampler sampler, const struct piece_side sides[2],
                       struct anchors *out)
{
    AUTO_FREE struct sample *slots = sampler.slots = calloc(SLOTS, sizeof(*slots));
    if (!slots)
        return -ENOMEM;
    sample_side(&sampler, 0, sides[0]);
    sample_side(&sampler, 1, sides[1]);
    for (const struct sample *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->count[0] == 1 && slot->count[1] == 1)
            TRY(ARRAY_PUSH(out, (struct anchor){slot->at[0], slot->at[1]}));
    ARRAY_SORT(out, compare_old);
    return 0;
}

/* `ends[n]` is the anchor that ends the lowest chain of n + 1. */
static int longest_chain(const struct anchors *unique, struct anchors *out)
{
    const struct anchor *anchors = unique->items;
    size_t count = unique->count, length = 0;
    AUTO_FREE size_t *ends = calloc(count + 1, sizeof(size_t)),
                     *before = calloc(count + 1, sizeof(size_t));
    if (!ends || !before)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        size_t low = 0;
        for (size_t high = length; low < high;) {
            size_t middle = (low + high) / 2;
            if (anchors[ends[middle]].new < anchors[i].new)
                low = middle + 1;
            else
                high = middle;
        }
        before[i] = low ? ends[low - 1] : 0;
        ends[low] = i;
        length += low == length;
    }
    TRY(ARRAY_RESERVE(out, length));
    out->count = length;
    for (size_t i = length ? ends[length - 1] : 0; length > 0; i = before[i])
        out->items[--length] = anchors[i];
    return 0;
}

int anchors_find(const struct piece_side sides[2], struct anchors *out)
{
    static const size_t runs[] = {8, 3, LONGEST_RUN, 1};
    uint64_t lines = max_u64(text_count_lines(sides[0].text, sides[0].slice),
                             text_count_lines(sides[1].text, sides[1].slice));
    uint64_t threshold = UINT64_MAX / (lines / SAMPLES + 1);
    for (size_t i = 0; i < COUNT_OF(runs) && out->count < SAMPLES / 4; i++) {
        AUTO_ARRAY struct anchors unique = {0}, chain = {0};
        TRY(find_unique((struct sampler){.run = runs[i], .threshold = threshold}, sides, &unique));
        TRY(longest_chain(&unique, &chain));
        if (chain.count <= out->count)
            continue;
        out->count = 0;
        TRY(ARRAY_APPEND(out, chain.items, chain.count));
    }
    return 0;
}
