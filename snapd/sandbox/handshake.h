/* Connects a run's TCP socket to one of the daemon's, in the private network, in two steps. */
#pragma once

#include "snapd/sandbox/network.h"

struct handshake {
    int ours, silent;
};

#define HANDSHAKE_INIT \
    {                  \
        -1, -1         \
    }

/* Leaves `client` connecting, to `wanted`'s host if that is an address of the private network. */
int handshake_begin(struct network *network, int client, const union address *wanted,
                    struct handshake *out);

/* Completes the connection, and returns the daemon's end, which is non-blocking. */
int handshake_finish(struct network *network, int client, struct handshake *handshake);

/* A client that is still connecting is refused when it next tries, as by a closed port. */
void handshake_close(struct handshake *handshake);
