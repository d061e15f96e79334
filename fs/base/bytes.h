/* Integers in unaligned memory. Stored values are little-endian; keys are big-endian, to sort. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define DEFINE_CODEC(order, bits)                                        \
    static inline uint##bits##_t get_##order##bits(const void *from)     \
    {                                                                    \
        uint##bits##_t value;                                            \
        memcpy(&value, from, sizeof(value));                             \
        return order##bits##toh(value);                                  \
    }                                                                    \
    static inline void put_##order##bits(void *to, uint##bits##_t value) \
    {                                                                    \
        value = hto##order##bits(value);                                 \
        memcpy(to, &value, sizeof(value));                               \
    }

DEFINE_CODEC(le, 16)
DEFINE_CODEC(le, 32)
DEFINE_CODEC(le, 64)
DEFINE_CODEC(be, 32)
DEFINE_CODEC(be, 64)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
