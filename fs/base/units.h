/* Quantities as people type them. */
#pragma once

#include <stdint.h>

/* Reads `90`, `90s`, `500ms`, `1.5h`, `1h30m` or `2 days` as nanoseconds, or returns -EINVAL. */
int parse_duration(const char *text, int64_t *out);

#define DURATION_HINT "write it like 90, 90s, 10m or 1.5h"

/*
 * Reads `4096`, `512m`, `2G`, `2GiB` or `1.5 GB` as bytes, or returns -EINVAL. A K is always 1024.
 */
int parse_size(const char *text, uint64_t *out);

#define SIZE_HINT "write it like 512M, 2G or 1.5GiB"

/* Reads `2`, `1.5` or `.5`, or returns -EINVAL. */
int parse_decimal(const char *text, double *out);
