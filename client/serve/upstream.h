/* Reading the HTTP reply of a server in a sandbox. What is malformed gives -EPROTO. */
#pragma once

#include "fs/base/buf.h"

#include <stdint.h>

#define UNTIL_CLOSED UINT64_MAX

struct upstream {
    unsigned status;
    struct strings headers; /* names and values in turn, without those that frame the body */
    bool is_chunked;
    uint64_t length; /* of the body, or UNTIL_CLOSED */

    uint64_t left; /* of the body, or of its present chunk */
    bool ended;
};

void upstream_discard(struct upstream *upstream);

/* Removes the head from `bytes`, passing over interim ones. Returns 1, or 0 if more must come. */
int upstream_take_head(struct upstream *upstream, struct buf *bytes);

/* Moves what `bytes` has of the body to `out`. */
int upstream_take_body(struct upstream *upstream, struct buf *bytes, struct buf *out);

/* Whether a header concerns one connection, and so is not passed on to the next. */
bool header_is_of_connection(const char *name);
