/* The calls that libmicrohttpd makes in the life of a connection and of a request. */
#include "client/serve/server.h"

#include "client/serve/routes.h"
#include "client/serve/rpc.h"
#include "client/serve/sandboxes.h"
#include "client/serve/strangers.h"

enum {
    STACK_BYTES = 1024 * 1024,
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* The library closes the socket only after this has heard of the connection's end. */
static void note_connection(void *context, struct MHD_Connection *connection, void **own,
                            enum MHD_ConnectionNotificationCode change)
{
    (void)context;
    (void)own;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED)
        strangers_forget(socket_of(connection));
    else
        strangers_add(socket_of(connection));
}

static void *begin_request(void *context, const char *target, struct MHD_Connection *connection)
{
    (void)context;
    struct request *request = calloc(1, sizeof(*request));
    if (request) {
        request->began = clock_steady();
        request->connection = connection;
        request->socket = socket_of(connection);
        request->target = strdup(target ?: "");
    }
    return request;
}

static void set_timeout(struct MHD_Connection *connection, unsigned seconds)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, seconds);
}

static void end_request(void *context, struct MHD_Connection *connection, void **own,
                        enum MHD_RequestTerminationCode reason)
{
    (void)context;
    AUTO_FREE struct request *request = STEAL(*own);
    if (!request)
        return;
    if (reason == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        set_timeout(connection, IDLE_SECONDS);
    if (request->state)
        request->release(request->state);
    sandbox_releasep(&request->sandbox);
    free(request->sandbox_id);
    free(request->target);
    json_decref(request->message);
    buf_free(&request->body);
    buf_free(&request->pending);
}

static int reply_failure(struct request *request, int result)
{
    unsigned status = failure_status(result);
    AUTO_BUF struct buf end = {0};
    if (request->style == STYLE_RPC_STREAM && result != UNAUTHENTICATED)
        return rpc_add_end(&end, result, &request->error)
                   ?: http_reply(request, MHD_HTTP_OK, http_body(&end, RPC_STREAM_TYPE));
    if (request->style != STYLE_REST)
        return http_reply_json(request, status, failure_for_rpc(result, &request->error));
    json_t *problem = failure_for_rest(result, &request->error);
    if (result == NOT_RUNNING && request->sandbox_id)
        json_put(problem, "sandboxId", json_bytes(request->sandbox_id));
    return http_reply_json(request, status, problem);
}

static int too_large(struct request *request)
{
    return FAIL(&request->error, -EFBIG, "the request body is larger than %d bytes",
                BODY_BYTES_MAX);
}

static int collect(struct request *request, const char *bytes, size_t length)
{
    return request->body.length + length > BODY_BYTES_MAX ? too_large(request)
                                                          : buf_add(&request->body, bytes, length);
}

/* A command may be silent for any time, so a request of a known client has no timeout. */
static int route(struct request *request)
{
    bool is_known = false;
    request->is_routed = true;
    request->failure = routes_choose(request, &is_known);
    if (is_known) {
        strangers_forget(request->socket);
        set_timeout(request->connection, 0);
    }
    /* The body is usually read first, as a client that is cut off would not see the error. */
    const char *length = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH) ?: "0";
    if (strtoull(length, NULL, 10) <= BODY_BYTES_MAX || request->take)
        return 0;
    request->failure = request->failure ?: too_large(request);
    return is_known && strtoull(length, NULL, 10) <= UINT64_C(8) * BODY_BYTES_MAX
               ? 0
               : reply_failure(request, request->failure);
}

static int finish(struct request *request)
{
    int r = request->failure ?: request->take ? 0 : http_read_message(request);
    r = r ?: request->handle(request);
    return r < 0 && r != CLIENT_GONE ? reply_failure(request, r) : r;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *bytes,
                             size_t *length, void **own)
{
    (void)context;
    (void)connection;
    (void)version;
    struct request *request = *own;
    if (!request || !request->target)
        return MHD_NO;
    request->method = method;
    request->path = path;
    if (!request->is_routed)
        return route(request) == 0 ? MHD_YES : MHD_NO;
    if (*length == 0)
        return finish(request) == 0 ? MHD_YES : MHD_NO;
    request->failure = request->failure ?: (request->take ?: collect)(request, bytes, *length);
    *length = 0;
    return request->failure == CLIENT_GONE ? MHD_NO : MHD_YES;
}

int server_start(int listener, const char *certificate, const char *key, struct error *error)
{
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_BYTES_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
        {certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                     MHD_ALLOW_UPGRADE | MHD_USE_ITC | (certificate ? MHD_USE_TLS : 0);
    if (MHD_start_daemon(flags, 0, NULL, NULL, serve, NULL, MHD_OPTION_URI_LOG_CALLBACK,
                         begin_request, NULL, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
                         MHD_OPTION_NOTIFY_CONNECTION, note_connection, NULL, MHD_OPTION_ARRAY,
                         options, MHD_OPTION_END))
        return 0;
    return certificate ? FAIL_HINT(error, -EINVAL,
                                   "both must be PEM files, and the key must not have a password",
                                   "cannot load the TLS certificate and key")
                       : FAIL_ERRNO(error, last_error(), "cannot start the HTTP server");
}
