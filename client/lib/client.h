#pragma once

#include "client/lib/snapfs.h"
#include "client/proto/heartbeat.h"
#include "client/proto/wire.h"

struct snapfs {
    int socket;
    pid_t daemon;    /* or 0, if it is in another namespace */
    int64_t silence; /* how long the daemon has not answered, before the next request */
    char *store;
    unsigned flags;
};

/* Makes a client of a socket that leads to the daemon of `store`, and takes the socket over. */
int client_adopt(int *socket, const char *store, snapfs **out);

/* Drops the connection and makes another, starting a daemon if the flags allow it. */
int client_reconnect(snapfs *client, struct error *error);

/* Sleeps before an attempt: not at all before attempt 0, then ever longer, up to 64 ms. */
void client_pause(int attempt);

/* The error object for a failure of the client's own. */
json_t *client_error(int result, const struct error *error);

/* Returns `result`, and the text of its error object in `out`. */
int client_report(int result, const struct error *error, char **out);
