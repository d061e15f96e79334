#pragma once

#include "client/lib/snapfs.h"
#include "client/proto/wire.h"

struct snapfs {
    int socket;
    char *store;
    unsigned flags;
};

/* Waits for a daemon that is retiring to end, and connects to the next. */
int client_reconnect(snapfs *client, struct error *error);

/* Gives `result`, and the text of its error object in `out`. */
int client_report(int result, const struct error *error, char **out);
