/* How to reach a bucket, from the caller's variables alone. They last for one request. */
#pragma once

#include "snapd/core/daemon.h"

struct s3_settings {
    struct buf bucket_url; /* with no slash at its end */
    struct buf host;       /* for messages */
    struct buf prefix;     /* empty, or ending in a slash */
    struct buf region;
    struct buf key_id, secret, token; /* empty for anonymous requests */
    struct buf ca_bundle, proxy, no_proxy;
    long attempts;
};

/* `location` is BUCKET/PREFIX. `out` starts as all zeroes. */
int s3_settings_read(const char *location, const struct caller *caller, struct s3_settings *out);
void s3_settings_release(struct s3_settings *settings);
