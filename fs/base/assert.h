/*
 * Assertions state what our own code guarantees. They never judge input, or what is on the disk.
 *
 * The build option `assertions` turns them on. Only assert.c and lock.c read it, so the tested and
 * the packaged programs share nearly all objects. Without it, no condition is evaluated.
 */
#pragma once

#include <stdbool.h>

extern const bool assertions_enabled __attribute__((visibility("hidden")));

#define ASSERT(condition)                                    \
    (__builtin_expect(assertions_enabled, 0) && !(condition) \
         ? assertion_failed(__FILE__, __LINE__, #condition)  \
         : (void)0)

/* Prints the place and the claim to standard error, and aborts. */
__attribute__((cold, noreturn)) void assertion_failed(const char *file, int line,
                                                      const char *claim);
