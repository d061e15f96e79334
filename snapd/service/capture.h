/* Output kept for a result: all of it, or past a limit its head and its tail. */
#pragma once

#include "client/proto/json.h"

enum {
    CAPTURE_LIMIT = 4 * 1024 * 1024
}; /* for each stream */

struct capture {
    struct buf bytes;
    bool truncated;
};

int capture_add(struct capture *capture, const char *bytes, size_t length);

/* Gives what was kept, as a string. */
json_t *capture_finish(struct capture *capture);
