#pragma once

#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

static inline uint64_t random_u64(void)
{
    uint64_t value = 0;
    while (getrandom(&value, sizeof(value), 0) < 0 && errno == EINTR)
        continue;
    return value;
}
