/* Decides whether a run may reach a host, and connects to it. */
#pragma once

#include "snapd/sandbox/network.h"

enum client_kind {
    CLIENT_PLAIN,   /* it connected to the host itself, and knows of no proxy */
    CLIENT_CONNECT, /* it asked the run's proxy for a tunnel */
    CLIENT_HTTP,    /* it sent the run's proxy a request for an http:// URL */
    CLIENT_BOUNDED, /* the same, and the request's length is known */
};

struct link {
    int fd; /* non-blocking, or -1 */

    /* Set if `fd` leads to this proxy of the host's, and not to the target: for CLIENT_BOUNDED. */
    const struct upstream_proxy *proxy;
};

/* Adds the result to the network's traffic, and returns it. The caller closes the link. */
struct traffic outbound_connect(struct network *network, const struct endpoint *target,
                                enum client_kind client, struct link *out);

/* For a name that is allowed: 0 if it has an address, -ENOENT if not, -EAGAIN if that is unknown.
 */
int outbound_check_name(const struct network *network, const struct endpoint *name);
