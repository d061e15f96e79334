/* What the server was started with, and its limits. Nothing here changes once it listens. */
#pragma once

#include "client/flows/daemon_call.h"
#include "fs/base/clock.h"
#include "fs/base/phrase.h"

enum {
    CONNECTIONS_MAX = 4096,
    HEADER_BYTES_MAX = 64 * 1024, /* also the size of a connection's buffer */
    BODY_BYTES_MAX = 8 * 1024 * 1024,
    SANDBOXES_DEFAULT = 1000,
    SNAPSHOTS_MAX = 10000,
    PROCESSES_MAX = 256, /* in each sandbox */
    RESIDENTS_MAX = 64,
    IDLE_SECONDS = 120,
    STRANGER_SECONDS = 10, /* in which a connection must show a key or a token */
};

struct settings {
    json_t *run_fields; /* the run options, as a request has them */
    json_t *templates;  /* from a name to a ref; if it is empty, every ref is served */
    size_t max_sandboxes;
    int directory; /* the server's own, in the store */
    struct phrase key;
    struct phrase host; /* as in a URL */
    unsigned port;
    bool is_loopback, has_tls;
};

extern struct settings settings;
