/* Damage in a file that a library maps and trusts can crash the process. */
#pragma once

#include "fs/base/cleanup.h"

struct guarded_file {
    const char *path, *aside;
};

const struct guarded_file *crash_guard_enter(const struct guarded_file *file);
void crash_guard_leave(const struct guarded_file **outer);

/* If this thread crashes within the scope, the file is first renamed, and cannot do that again. */
#define CRASH_GUARD(file)                                                        \
    AUTO(crash_guard_leave)                                                      \
    __attribute__((unused)) const struct guarded_file *PASTE(outer_, __LINE__) = \
        crash_guard_enter(file)
