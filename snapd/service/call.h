/* One request being answered. */
#pragma once

#include "client/proto/wire.h"
#include "snapd/core/daemon.h"

struct call {
    struct caller caller;
    int socket;
    json_t *request; /* its fields have the types that the verb declares */
    json_t *result;
    bool is_refusal;       /* `result` is the error object of another request */
    const char *list_name; /* of one more field of the result, if any: */
    struct buf list;       /* the JSON text of its items */
    int64_t last_report;
};

/*
 * Reads a client's next frame. Leaves `out` NULL for input or a signal, which may arrive just after
 * its run has ended, and is dropped.
 */
int request_receive(int socket, json_t **out);

/* Answers one request. Fails only if the connection can no longer be used. */
int dispatch(struct daemon *daemon, int socket, json_t *request);

struct verb {
    const char *name;
    int (*handle)(struct call *call);
    /* Words of the form NAME:TYPE. s is a string, l a list of them, i an integer, b a flag; in
     * capitals if required. */
    const char *fields;
};

const struct verb *verb_find(const char *name);
