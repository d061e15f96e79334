/* Scope-bound ownership. A variable marked AUTO is released on return unless it was STEALed. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointer)
#define AUTO_CLOSE AUTO(close_fd)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Defines `release`p, for AUTO on a pointer whose destructor is `release`. */
#define DEFINE_CLEANUP(type, release)             \
    static inline void release##p(type **pointer) \
    {                                             \
        if (*pointer)                             \
            release(*pointer);                    \
    }

#define STEAL(pointer)                   \
    ({                                   \
        __auto_type stolen_ = (pointer); \
        (pointer) = NULL;                \
        stolen_;                         \
    })

/* Returns from the calling function if `call` gives a negative errno, and else yields its value. */
#define TRY(call)                    \
    ({                               \
        __auto_type tried_ = (call); \
        if (tried_ < 0)              \
            return (int)tried_;      \
        tried_;                      \
    })

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

DEFINE_CLEANUP(DIR, closedir)

/* The failure of the last system call, as a result that is certain to be negative. */
static inline int last_error(void)
{
    int error = -errno;
    return error < 0 ? error : -EIO;
}

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline int steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}
