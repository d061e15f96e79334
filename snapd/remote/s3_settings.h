/* How to reach a bucket, from the caller's variables and profile. They last for one request. */
#pragma once

#include "snapd/remote/aws_credentials.h"

struct s3_settings {
    struct buf bucket;
    struct buf bucket_url; /* with no slash at its end */
    struct buf hosted_url; /* the same with the bucket in the host's name, if that may be needed */
    struct buf host;       /* for messages */
    struct buf prefix;     /* empty, or ending in a slash */
    struct buf region;
    struct aws_credentials credentials;
    struct buf ca_bundle, proxy, no_proxy;
    long attempts;
};

/* `location` is BUCKET/PREFIX. `out` starts as all zeroes. */
int s3_settings_read(struct remote *remote, const char *location, const struct caller *caller,
                     struct s3_settings *out);
void s3_settings_release(struct s3_settings *settings);
