/* What an image may expand to. Without a bound, a few kilobytes could fill any disk or memory. */
#pragma once

#include "fs/base/bytes.h"
#include "fs/base/error.h"

/*
 * Real images grow about threefold. The base leaves room for a small image with large, empty files.
 * A name is charged for as a block, so the base is also a million files.
 */
#define BUDGET_BASE (UINT64_C(4096) * MIB)
#define BUDGET_RATIO 100
#define BUDGET_PER_NAME 4096

/* Time is limited too: a chain of symlinks can make one short name take 80,000 steps to find. */
#define BUDGET_FREE_STEPS 32
#define BUDGET_PER_STEP 1024

struct budget {
    uint64_t limit, spent;
};

static inline struct budget budget_for(uint64_t stored_size, uint64_t max_size)
{
    return (struct budget){
        .limit = max_size ?: BUDGET_BASE + BUDGET_RATIO * min_u64(stored_size, UINT64_C(1) << 50)};
}

static inline int budget_check(const struct budget *budget, uint64_t bytes, struct error *error)
{
    return bytes <= budget->limit - budget->spent
               ? 0
               : FAIL_HINT(error, -EFBIG, "if it is meant to, raise --max-size",
                           "the image expands to more than %llu MiB",
                           (unsigned long long)(budget->limit / MIB));
}

static inline int budget_spend(struct budget *budget, uint64_t bytes, struct error *error)
{
    int r = budget_check(budget, bytes, error);
    budget->spent += r < 0 ? 0 : bytes;
    return r;
}
