/* An HTTP proxy for one connection from a run, which is not to be trusted. */
#pragma once

#include "snapd/sandbox/outbound.h"

bool proxy_is_at(const union address *address);
void proxy_serve(struct network *network, int client);

/* Returns the head's length. What came after it stays in the buffer. */
ssize_t proxy_read_head(const struct network *network, int client, struct buf *bytes);
void proxy_refuse(const struct network *network, int client, int status, const char *reason);

/* Whether a line starts with one of these, up to a NULL, in any case. */
bool proxy_header_is(const char *line, const char *const *starts);

struct proxy_request {
    struct endpoint target;
    enum client_kind kind;

    /* Unless it is CONNECT: */
    struct buf method;
    struct buf rest;      /* the head to send on, from the path up to the empty line */
    uint64_t body_length; /* for CLIENT_BOUNDED */
};

void proxy_request_release(struct proxy_request *request);

/* Reads a request's head, which ends with its empty line. Returns -EINVAL if it is not for a proxy.
 */
int proxy_parse(const char *head, struct proxy_request *out);
