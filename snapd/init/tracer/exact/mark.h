/*
 * A mark names a moment in a stretch of computation, with no counter to go by: the instruction, and
 * a hash of the registers and of the words of memory that were seen to change during the stretch.
 * If all of those come round again, the thread is in a cycle, and either moment will do.
 *
 * It holds hashes and no values, since memory holds secrets.
 *
 * This header is also compiled into the matcher, which has no C library.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MARK_REGISTERS = 16, /* in the order of their encoding, from %rax to %r15 */
    MARK_VECTOR_WORDS = 32,
    BLOCK_WORDS = 64,
    MARK_BLOCKS = 512,
};

struct mark_block {
    uint64_t address;
    uint64_t words; /* a bit for each that counts */
    uint64_t check; /* the top bits of their hash, to rule a moment out quickly */
};

struct mark {
    uint64_t sum; /* of the registers, which the matcher can test without changing the flags */
    uint64_t address, hash;
    uint64_t vector_words;
    uint64_t block_count;
    struct mark_block blocks[MARK_BLOCKS];
};

static inline uint64_t mark_hash(uint64_t hash, const uint64_t *words, uint64_t which)
{
    for (; which; which &= which - 1) {
        hash = (hash ^ words[__builtin_ctzll(which)]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    return hash;
}

static inline uint64_t mark_check(const uint64_t *words, uint64_t which)
{
    return mark_hash(1, words, which) >> 52;
}

static inline uint64_t mark_hash_registers(const struct mark *mark, const uint64_t *registers,
                                           const uint64_t *vectors)
{
    return mark_hash(mark_hash(1, registers, (1U << MARK_REGISTERS) - 1), vectors,
                     (uint32_t)mark->vector_words);
}

/* The matcher starts from %rcx, and folds the others in, in their order. */
static inline uint32_t mark_sum(const uint64_t *registers)
{
    uint64_t sum = registers[1];
    for (size_t i = 0; i < MARK_REGISTERS; i++)
        sum = i == 1 ? sum : sum * 2 + registers[i];
    return (uint32_t)-sum;
}

/* What a replay maps into a task while it seeks a mark. matcher.c's assembly knows the offsets. */
struct matcher_area {
    uint8_t landing[0x1100]; /* the patch jumps to somewhere in its first page */
    uint8_t moved[0xf00];    /* the instructions that the patch replaced, and a jump back */
    uint8_t code[0x1000];
    uint8_t stack[0x1000 - 8];
    uint64_t flags;
    uint64_t registers[MARK_REGISTERS];
    uint64_t vectors[MARK_VECTOR_WORDS];
    uint64_t suspect; /* the block that differed last */
    uint64_t abandoned;
    struct mark mark;
};
