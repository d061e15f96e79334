/* Which hosts a run may reach through the proxy. Nothing here touches the network. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    HOST_MAX = 255
};

struct endpoint {
    char host[HOST_MAX + 1]; /* in lower case, with no final dot; an address in its usual form */
    uint16_t port;           /* 0 for none */
};

/*
 * Reads HOST, HOST:PORT, an IPv6 address bare or in brackets, or a URL that starts so, or returns
 * -EINVAL. The host of a `rule` may start with "*.".
 */
int endpoint_parse(const char *text, bool rule, struct endpoint *out);

/* `rules` are what --allow was given, up to a NULL. With port 0, any port will do. */
bool policy_allows_name(char *const *rules, const struct endpoint *wanted);

/* Whether an allowed name may lead to this address: it is public, or was itself allowed. */
bool policy_allows_address(char *const *rules, const struct sockaddr *address);

/* Reads [HOSTPORT:]PORT, or returns -EINVAL. A host port of 0 is any that is free. */
int publication_parse(const char *text, uint16_t *host_port, uint16_t *port);
