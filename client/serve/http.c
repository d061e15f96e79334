#include "client/serve/http.h"

#include "client/serve/encoding.h"

#include <poll.h>
#include <stdarg.h>
#include <sys/socket.h>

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
            return FAIL(
                &request->error, -EINVAL,
                "the body must be one uncompressed JSON message, with no NUL in its strings");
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

static struct MHD_Response *with_type(struct MHD_Response *response, const char *type)
{
    if (response && type)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    return response;
}

struct MHD_Response *http_body(struct buf *body, const char *type)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_FREE);
    if (response)
        *body = (struct buf){0};
    return with_type(response, type);
}

struct MHD_Response *http_json(json_t *value)
{
    AUTO_JSON json_t *owned = value;
    AUTO_BUF struct buf text = {0};
    return owned && json_encode(owned, &text) == 0 ? http_body(&text, JSON_TYPE) : NULL;
}

int http_reply_json(struct request *request, unsigned status, json_t *value)
{
    return http_reply(request, status, http_json(value));
}

int http_reply_done(struct request *request)
{
    return http_reply(request, MHD_HTTP_NO_CONTENT, http_body(&(struct buf){0}, NULL));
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
        request->room = room;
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
    return with_type(
        MHD_create_response_from_callback(size, HEADER_BYTES_MAX, read_reply, request, NULL), type);
}
