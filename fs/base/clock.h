#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline struct timespec clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

static inline int64_t clock_wall(void)
{
    struct timespec now = clock_now();
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* Nanoseconds on a clock that is never set, for intervals and deadlines. */
static inline int64_t clock_steady(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* The same clock as of its last tick, some milliseconds ago, which is cheaper to read. */
static inline int64_t clock_coarse(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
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
