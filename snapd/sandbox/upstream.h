/* The host's own proxy, as the variables of whoever started a run name it. */
#pragma once

#include "fs/base/buf.h"
#include "snapd/sandbox/policy.h"

struct upstream_proxy {
    struct buf url;           /* empty if there is none */
    struct buf server;        /* of an HTTP proxy: its URL without credentials */
    struct buf authorization; /* a header line, if it has credentials */
};

struct upstream {
    struct upstream_proxy for_http, for_others;
    struct buf no_proxy;
};

int upstream_read(char *const *variables, struct upstream *out, struct error *error);
void upstream_release(struct upstream *upstream);

/* Returns NULL for a host that is reached directly. */
const struct upstream_proxy *upstream_choose(const struct upstream *upstream,
                                             const struct endpoint *target, bool http);

/* Connects a handle of libcurl's to a URL's server, and returns its code. `proxy` may be "". */
int upstream_connect_handle(void *handle, const char *url, const char *proxy);

/* Return a non-blocking socket that leads through the proxy to `target`, or to the proxy itself. */
int upstream_tunnel(const struct upstream_proxy *proxy, const struct endpoint *target);
int upstream_connect(const struct upstream_proxy *proxy);
