/* The system calls that a run may not make. */
#pragma once

#include "fs/base/buf.h"

enum {
    FILTER_FOR_ROOT = 1, /* of an image */
    FILTER_NESTED = 2,
    FILTER_VARIANTS = 4,
};

/* Returns the seccomp program, which is built once and then stays. */
int filter_program(unsigned flags, const struct buf **out);
