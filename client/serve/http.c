#include "client/serve/http.h"

#include "client/serve/encoding.h"

#include <poll.h>
#include <stdarg.h>
#include <sys/socket.h>

enum {
    KEEPALIVE_MS = 20000
};

static const struct outcome {
    unsigned status;
    const char *code; /* in the Connect protocol */
    int results[8];
} outcomes[] = {
    {400, "invalid_argument", {-EINVAL, -ENOTDIR, -EISDIR, -ELOOP, -ENAMETOOLONG, -ERANGE}},
    {400, "failed_precondition", {WRONG_STATE, -ENOTEMPTY, -EXDEV, -EBUSY}},
    {401, "unauthenticated", {UNAUTHENTICATED}},
    {403, "permission_denied", {-EACCES, -EPERM, -EROFS}},
    {404, "not_found", {-ENOENT}},
    {409, "already_exists", {-EEXIST}},
    {413, "invalid_argument", {-EFBIG, -E2BIG}},
    {415, "unimplemented", {-EMEDIUMTYPE}},
    {429, "resource_exhausted", {OVER_LIMIT, -EMFILE, -EAGAIN}},
    {501, "unimplemented", {-ENOTSUP}},
    {502, "unavailable", {NOT_RUNNING}},
    {504, "deadline_exceeded", {-ETIME}},
    {507, "resource_exhausted", {-ENOSPC, -EDQUOT}},
    {500, "internal", {0}},
};

static const struct outcome *outcome_of(int result)
{
    const struct outcome *outcome = outcomes;
    for (; *outcome->results; outcome++)
        for (const int *each = outcome->results; *each; each++)
            if (*each == result)
                return outcome;
    return outcome;
}

static bool matches(const char *pattern, const char *path, struct phrase *parameter)
{
    size_t before = strcspn(pattern, "*");
    if (!pattern[before] || strncmp(pattern, path, before) != 0)
        return strcmp(pattern, path) == 0;
    size_t length = strcspn(path + before, "/");
    *parameter = phrase("%.*s", (int)length, path + before);
    return length && strcmp(pattern + before + 1, path + before + length) == 0;
}

int http_route(struct request *request, const struct route *routes)
{
    for (; routes->method; routes++) {
        if (strcmp(routes->method, request->method) == 0 &&
            matches(routes->path, request->path, &request->parameter)) {
            request->handle = routes->handle;
            return 0;
        }
    }
    return -ENOENT;
}

const char *http_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_query(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

int http_query_number(struct request *request, const char *name, int64_t most, int64_t *out)
{
    const char *text = http_query(request, name);
    return text && number_read(text, most, out) < 0
               ? FAIL(&request->error, -EINVAL, "%s must be a number from 0 to %lld", name,
                      (long long)most)
               : 0;
}

int http_read_message(struct request *request)
{
    struct buf *body = &request->body;
    json_error_t problem = {.text = "it is not one object"};
    if (request->style == STYLE_RPC_STREAM) {
        if (envelope_take(body, &request->message) != 1 || body->length)
            return FAIL(&request->error, -EINVAL,
                        "the body is not one uncompressed JSON message, or a text in it has a NUL");
    } else {
        request->message =
            body->length ? json_loadb(body->data, body->length, 0, &problem) : json_object();
    }
    buf_free(body);
    if (!json_is_object(request->message))
        return FAIL(&request->error, -EINVAL, "the body is malformed: %s",
                    *problem.text ? problem.text : "it is not an object");
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(request->message, next, name, value)
    {
        if (json_is_null(value))
            json_object_del(request->message, name);
    }
    return 0;
}

int http_unpack(struct request *request, const char *format, ...)
{
    json_error_t problem;
    va_list arguments;
    va_start(arguments, format);
    int r = json_vunpack_ex(request->message, &problem, 0, format, arguments);
    va_end(arguments);
    return r < 0 ? FAIL(&request->error, -EINVAL, "the body is malformed: %s", problem.text) : 0;
}

int http_wait(const struct request *request, int fd, short events, int timeout_ms)
{
    struct pollfd waits[] = {{fd, events, 0}, {request->socket, POLLRDHUP, 0}};
    while (poll(waits, COUNT_OF(waits), timeout_ms) < 0)
        TRY(errno == EINTR ? 0 : last_error());
    return waits[1].revents ? CLIENT_GONE : waits[0].revents != 0;
}

int http_send_to(const struct request *request, int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t n = send(fd, bytes + done, length - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        TRY(n >= 0 ? 0 : errno == EAGAIN ? http_wait(request, fd, POLLOUT, -1) : last_error());
        done += n > 0 ? (size_t)n : 0;
    }
    return 0;
}

int http_reply(struct request *request, unsigned status, struct MHD_Response *response)
{
    if (!response)
        return -ENOMEM;
    enum MHD_Result queued = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return queued == MHD_YES ? 0 : -EIO;
}

static struct MHD_Response *respond_with(struct buf *body, const char *type)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_COPY);
    if (response && type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return response;
}

struct MHD_Response *http_json(json_t *value)
{
    AUTO_JSON json_t *owned = value;
    AUTO_BUF struct buf text = {0};
    return owned && json_encode(owned, &text) == 0 ? respond_with(&text, "application/json") : NULL;
}

int http_reply_json(struct request *request, unsigned status, json_t *value)
{
    return http_reply(request, status,
                      status == MHD_HTTP_NO_CONTENT ? respond_with(&(struct buf){0}, NULL)
                                                    : http_json(value));
}

static ssize_t read_reply(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct request *request = context;
    struct buf *pending = &request->pending;
    while (request->sent == pending->length) {
        if (request->filled <= 0)
            return request->filled < 0 ? MHD_CONTENT_READER_END_WITH_ERROR
                                       : MHD_CONTENT_READER_END_OF_STREAM;
        buf_resize(pending, 0);
        request->sent = 0;
        request->filled = request->fill(request, pending);
    }
    size_t length = pending->length - request->sent < room ? pending->length - request->sent : room;
    memcpy(out, pending->data + request->sent, length);
    request->sent += length;
    return (ssize_t)length;
}

struct MHD_Response *http_stream(struct request *request, const char *type, uint64_t size,
                                 filler *fill)
{
    request->fill = fill;
    request->filled = 1;
    struct MHD_Response *response =
        MHD_create_response_from_callback(size, HEADER_BYTES_MAX, read_reply, request, NULL);
    if (response && type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return response;
}

static json_t *describe(int result, const struct error *error, json_t *code)
{
    AUTO_BUF struct buf whole = {0}, text = {0};
    buf_printf(&whole, "%s%s%s", *error->message ? error->message : error_text(result),
               *error->hint ? "; " : "", error->hint);
    utf8_add_lossy(buf_text(&whole), whole.length, &text);
    return json_pack("{s:o, s:s}", "code", code, "message", buf_text(&text));
}

static json_t *rpc_error(int result, const struct error *error)
{
    return describe(result, error, json_string(outcome_of(result)->code));
}

int rpc_add_end(struct buf *out, int result, const struct error *error)
{
    return envelope_add(out, ENVELOPE_END,
                        result < 0 ? json_pack("{s:o}", "error", rpc_error(result, error))
                                   : json_object());
}

int64_t rpc_timeout_ms(const struct request *request)
{
    int64_t timeout = 0;
    number_read(http_header(request, "Connect-Timeout-Ms") ?: "", INT64_MAX / 2 / MILLISECOND,
                &timeout);
    return timeout;
}

int rpc_patience_ms(struct request *request)
{
    int64_t timeout = rpc_timeout_ms(request),
            left =
                timeout ? timeout - (clock_steady() - request->began) / MILLISECOND : KEEPALIVE_MS;
    if (left <= 0)
        return FAIL(&request->error, -ETIME, "the call has reached its timeout");
    return left < KEEPALIVE_MS ? (int)left : KEEPALIVE_MS;
}

int http_reply_failure(struct request *request, int result)
{
    unsigned status = outcome_of(result)->status;
    AUTO_BUF struct buf end = {0};
    if (request->style == STYLE_RPC_STREAM && result != UNAUTHENTICATED)
        return rpc_add_end(&end, result, &request->error)
                   ?: http_reply(request, MHD_HTTP_OK, respond_with(&end, RPC_STREAM_TYPE));
    if (request->style != STYLE_REST)
        return http_reply_json(request, status, rpc_error(result, &request->error));
    json_t *problem = describe(result, &request->error, json_integer(status));
    if (result == NOT_RUNNING && request->sandbox_id)
        json_put(problem, "sandboxId", json_bytes(request->sandbox_id));
    return http_reply_json(request, status, problem);
}
