/* An HTTP proxy for one connection from a run, which is not to be trusted. */
#pragma once

#include "fs/base/buf.h"
#include "snapd/sandbox/policy.h"

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_DENIED,      /* no rule names the host */
    VERDICT_PRIVATE,     /* it does, but the name leads only to addresses that are not public */
    VERDICT_UNREACHABLE, /* allowed, but there was no such host, or no answer */
};

struct proxy {
    char *const *rules;
    int stop;
    void (*note)(void *context, const struct endpoint *endpoint, enum verdict verdict);
    void *context;
};

void proxy_serve(const struct proxy *proxy, int client);

/*
 * Reads a request's head, which ends with its empty line. For CONNECT, `forward` stays empty;
 * otherwise it gets the head to send on. Returns -EINVAL for what is no proxy request.
 */
int proxy_parse(const char *head, struct endpoint *target, struct buf *forward);
