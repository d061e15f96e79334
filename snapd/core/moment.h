/* Points in the past, as people write them. */
#pragma once

#include <stdint.h>

#define MOMENT_HINT "write it like {10m}, {14:30}, {yesterday} or {2026-12-30 09:00}"

/* Call it before any thread starts. It takes over the process's TZ. */
void moment_prepare(void);

/*
 * Reads an age, a day, a clock time, or a day and a clock time. `zone` is the caller's TZ, or NULL
 * for the machine's. Gives nanoseconds since 1970. Returns -EINVAL for anything else, and -ERANGE
 * for a time after `now`.
 */
int moment_parse(const char *text, const char *zone, int64_t now, int64_t *out);
