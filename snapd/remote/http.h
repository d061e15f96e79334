/* Signed requests to a bucket's server, which are retried after transient errors. */
#pragma once

#include "fs/base/lock.h"
#include "snapd/remote/remote.h"
#include "snapd/remote/s3_settings.h"

struct http {
    struct remote *remote;
    struct s3_settings settings;
    struct mutex lock;
    ARRAY(void *) idle; /* lock; libcurl's handles, each with its connection */
};

struct exchange {
    const char *url;
    const struct buf *upload; /* NULL to get */
    struct span span;         /* what to get; with an offset of 0, the server may send it all */
    bool ranged;              /* if not, the span's length only limits the answer */
    bool once;                /* a transient error is not tried again */

    long status;
    struct buf body;
    char region[64]; /* the bucket's, if the server names it */
};

/* `out` starts as all zeroes, and is to be closed whatever the result. */
int http_open(struct remote *remote, const char *location, const struct caller *caller,
              struct http *out);
void http_close(struct http *http);

/* Returns 0 for any final answer, whatever its status. The caller frees the body. */
int http_exchange(struct http *http, struct exchange *exchange, struct error *error);

/* Appends text with all but letters, digits, "-._~" and the characters of `kept` escaped. */
int http_escape(struct buf *url, const char *text, const char *kept);
