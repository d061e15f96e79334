#pragma once

#include "client/lib/snapfs.h"
#include "client/proto/wire.h"

struct snapfs {
    int socket;
    char *store;
};

/* Gives `result`, and the text of its error object in `out`. */
int client_report(int result, const struct error *error, char **out);
