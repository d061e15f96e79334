/* Quantities as people type them. */
#pragma once

#include <stdint.h>

/* Reads `90`, `90s`, `500ms`, `1.5h`, `1h30m` or `2 days` as nanoseconds, or gives -EINVAL. */
int parse_duration(const char *text, int64_t *out);

#define DURATION_HINT "write it like 90, 90s, 10m or 1.5h"
