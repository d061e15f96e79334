#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t clock_nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* For the times of files, which may not fit 64 bits as nanoseconds. */
static inline int clock_compare(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static inline bool same_time(struct timespec a, struct timespec b)
{
    return clock_compare(a, b) == 0;
}

static inline struct timespec clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

static inline int64_t clock_wall(void)
{
    return clock_nanoseconds(clock_now());
}

/* Nanoseconds on a clock that is never set, for intervals and deadlines. */
static inline int64_t clock_steady(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return clock_nanoseconds(now);
}

/* The same clock as of its last tick, some milliseconds ago, which is cheaper to read. */
static inline int64_t clock_coarse(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return clock_nanoseconds(now);
}

static inline struct timespec clock_timespec(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

static inline void clock_sleep(int64_t nanoseconds)
{
    struct timespec duration = clock_timespec(nanoseconds);
    nanosleep(&duration, NULL);
}

struct clock_text {
    char text[48];
};

/* Nanoseconds since 1970 as RFC 3339, in a form that sorts as text. */
static inline struct clock_text clock_text(int64_t nanoseconds)
{
    struct timespec time = clock_timespec(nanoseconds);
    struct tm parts;
    struct clock_text out;
    size_t length = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&time.tv_sec, &parts));
    snprintf(out.text + length, sizeof(out.text) - length, ".%06dZ",
             (int)(time.tv_nsec / MICROSECOND));
    return out;
}
