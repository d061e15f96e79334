/*
 * One HTTP request. Each connection has a thread of its own, so a handler may block, and a slow
 * client holds up only itself. A handler returns 0 once it has replied, or a negative errno with
 * a message in `error`; failure.c has the status that goes with each errno.
 */
#pragma once

#include "client/serve/failure.h"
#include "client/serve/settings.h"

#include <microhttpd.h>

#define JSON_TYPE "application/json"

struct request;
typedef int handler(struct request *request);

/* Appends the next bytes of a reply. Returns 1 if more follow, or 0. A failure cuts it off. */
typedef int filler(struct request *request, struct buf *out);

struct request {
    struct MHD_Connection *connection;
    int socket;
    const char *method, *path;
    char *target; /* the path and query, as they were sent */
    enum {
        STYLE_REST,
        STYLE_RPC,
        STYLE_RPC_STREAM
    } style;                 /* of its errors */
    struct sandbox *sandbox; /* held, or NULL */
    char *sandbox_id;        /* that its headers name, or NULL */
    unsigned port;           /* of that sandbox */
    struct phrase parameter; /* what stood for the * of its route */

    /* Routing sets these. Without `take`, the body is collected, and `message` is its JSON. */
    int (*take)(struct request *request, const char *bytes, size_t length);
    handler *handle;
    struct buf body;
    json_t *message;

    /* A handler's own, until the reply has been sent. */
    void *state;
    void (*release)(void *state);

    int64_t began; /* by clock_steady() */
    bool is_routed;
    int failure;
    struct error error;
    filler *fill;
    struct buf pending; /* from `fill` */
    size_t sent;        /* of `pending` */
    size_t room;        /* in the next piece that is sent, or 0 before the first */
    int filled;         /* the last result of `fill` */
};

struct route {
    const char *method, *path; /* a * stands for one name */
    handler *handle;
};

/* Sets the handler from a table that ends with a NULL method, or returns -ENOENT. */
int http_route(struct request *request, const struct route *routes);

/* These return NULL if there is none. */
const char *http_header(const struct request *request, const char *name);
const char *http_query(const struct request *request, const char *name);

/* Leaves `out` as it is if the query has no such number. */
int http_query_number(struct request *request, const char *name, int64_t most, int64_t *out);

/* Reads `message` from the body. An empty one is {}. */
int http_read_message(struct request *request);

/* Unpacks `message` as json_unpack() does. A null counts as absent. */
int http_unpack(struct request *request, const char *format, ...);

/* Waits for poll() events. Returns 1, 0 after the timeout (-1 is none), or CLIENT_GONE. */
int http_wait(const struct request *request, int fd, short events, int timeout_ms);

/* Sends all the bytes to a non-blocking socket, unless the client goes away. */
int http_send_to(const struct request *request, int fd, const char *bytes, size_t length);

/* These take over their last argument, which is NULL for a lack of memory. */
int http_reply(struct request *request, unsigned status, struct MHD_Response *response);
int http_reply_json(struct request *request, unsigned status, json_t *value);
struct MHD_Response *http_json(json_t *value);

/* Replies with 204. */
int http_reply_done(struct request *request);

/* A response that takes over the bytes of `body`. `type` may be NULL. */
struct MHD_Response *http_body(struct buf *body, const char *type);

/* A response whose body is `pending` and then what `fill` gives. `type` may be NULL. */
struct MHD_Response *http_stream(struct request *request, const char *type, uint64_t size,
                                 filler *fill);
