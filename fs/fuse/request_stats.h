/* How many requests of each kind the kernel has sent to this process, over all mounts. */
#pragma once

#include <stdint.h>

/* Those that older headers of the kernel lack. */
enum {
    OPCODE_TMPFILE = 51,
    OPCODE_STATX = 52
};

void request_stats_add(uint32_t opcode);

/* Visits each kind that has occurred, until `visit` fails. */
int request_stats_each(int (*visit)(void *context, const char *kind, uint64_t count),
                       void *context);
