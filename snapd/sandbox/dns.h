/* DNS messages (RFC 1035) from a run, which is not to be trusted. Nothing here touches a network.
 */
#pragma once

#include "fs/base/buf.h"
#include "snapd/sandbox/policy.h"

#include <arpa/nameser.h>

struct dns_query {
    const uint8_t *bytes; /* borrowed: the header and the question */
    size_t length;
    struct endpoint name; /* empty if it is no host's name */
    uint16_t type;
};

/* Returns -EINVAL for all but a query with one question about the Internet. */
int dns_parse(const uint8_t *bytes, size_t length, struct dns_query *out);

/* Replaces `out` with a reply that has this code, and the address if that is not NULL. */
int dns_reply(const struct dns_query *query, ns_rcode code, const struct in_addr *address,
              struct buf *out);

/* Makes the reply to another query with the same question a reply to this one. */
int dns_adopt_reply(const struct dns_query *query, struct buf *reply);

/* Cuts a reply that is too long for UDP, so that the client asks again over TCP. */
void dns_fit_datagram(const struct dns_query *query, struct buf *reply);
