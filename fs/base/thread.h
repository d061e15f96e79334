#pragma once

#include "fs/base/lock.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A background thread that calls one function at an interval, and sooner when it is woken. */
struct ticker {
    void (*tick)(void *context);
    void *context;
    int64_t interval;
    pthread_t thread;
    bool started;
    struct mutex lock;
    pthread_cond_t changed;
    bool woken, stopping; /* lock */
};

int ticker_start(struct ticker *ticker, int64_t interval, void (*tick)(void *), void *context);
void ticker_wake(struct ticker *ticker);

/* Waits for a tick in progress. Accepts a zeroed ticker that was never started. */
void ticker_stop(struct ticker *ticker);

/* Calls `work` for each index below `count`, on several threads if that pays. Gives a failure. */
int parallel_for(size_t count, int (*work)(void *context, size_t index), void *context);

/* The same for work that mostly waits for a disk, so that the number of CPUs is no limit. */
int parallel_for_waiting(size_t count, int (*work)(void *context, size_t index), void *context);

/* Sets whether this thread's parallel_for() leaves a CPU to others, if there are several. */
void parallel_leave_one_cpu(bool leaves);

/* Starts a thread that nobody joins. */
int thread_start_detached(void *(*body)(void *), void *argument);

unsigned cpu_count(void);
