/* Passing HTTP requests and WebSockets on to a server in a sandbox, one connection for each. */
#include "client/serve/access.h"
#include "client/serve/routes.h"
#include "client/serve/sandboxes.h"
#include "client/serve/tunnel.h"
#include "client/serve/upstream.h"

struct exchange {
    struct job *job;
    struct upstream reply;
    bool sends_chunks;
};

static void exchange_free(void *state)
{
    struct exchange *exchange = state;
    job_closep(&exchange->job);
    upstream_discard(&exchange->reply);
    free(exchange);
}

/* A server may reply without reading all of a request. */
static int send_on(struct request *request, const char *bytes, size_t length)
{
    const struct exchange *exchange = request->state;
    int r = http_send_to(request, exchange->job->socket, bytes, length);
    return r == CLIENT_GONE ? r : 0;
}

static int take_body(struct request *request, const char *bytes, size_t length)
{
    const struct exchange *exchange = request->state;
    AUTO_BUF struct buf chunk = {0};
    if (!exchange->sends_chunks)
        return send_on(request, bytes, length);
    TRY(buf_printf(&chunk, "%zx\r\n", length) ?: buf_add(&chunk, bytes, length));
    return buf_add(&chunk, "\r\n", 2) ?: send_on(request, chunk.data, chunk.length);
}

static int fill_body(struct request *request, struct buf *out)
{
    struct exchange *exchange = request->state;
    struct upstream *reply = &exchange->reply;
    TRY(upstream_take_body(reply, &exchange->job->received, out));
    if (reply->ended || out->length)
        return !reply->ended;
    return job_receive(exchange->job, request, -1) ?: reply->left == UNTIL_CLOSED ? 0 : -EPROTO;
}

static int receive_head(struct request *request, struct exchange *exchange)
{
    int r;
    while ((r = upstream_take_head(&exchange->reply, &exchange->job->received)) == 0) {
        if (TRY(job_receive(exchange->job, request, -1)))
            continue;
        return job_result(exchange->job, &request->error) < 0
                   ? NOT_RUNNING
                   : FAIL(&request->error, NOT_RUNNING,
                          "the server on port %u closed the connection without a reply",
                          request->port);
    }
    return r < 0 ? FAIL(&request->error, NOT_RUNNING,
                        "the server on port %u did not send a valid HTTP reply", request->port)
                 : 0;
}

static int pass_reply(struct request *request)
{
    struct exchange *exchange = request->state;
    const struct upstream *reply = &exchange->reply;
    TRY(exchange->sends_chunks ? take_body(request, "", 0) : 0);
    TRY(receive_head(request, exchange));
    struct MHD_Response *response =
        reply->status == MHD_HTTP_SWITCHING_PROTOCOLS
            ? tunnel_response(&exchange->job)
            : http_stream(request, NULL,
                          reply->length == UNTIL_CLOSED ? MHD_SIZE_UNKNOWN : reply->length,
                          fill_body);
    for (size_t i = 0; response && i < reply->headers.count; i += 2)
        MHD_add_response_header(response, reply->headers.items[i], reply->headers.items[i + 1]);
    return http_reply(request, reply->status, response) < 0
               ? FAIL(&request->error, NOT_RUNNING, "cannot forward the reply from port %u",
                      request->port)
               : 0;
}

struct head {
    struct buf text;
    const char *token;
    bool sends_chunks, masks_host;
    int result;
};

/* The sandbox must not learn a key or a token. */
static enum MHD_Result add_header(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind;
    struct head *head = context;
    bool is_ours =
        value && (strstr(value, settings.key.text) || strncasecmp(name, "E2b-", 4) == 0 ||
                  (strcasecmp(name, "X-Access-Token") == 0 && strcmp(value, head->token) == 0));
    if (!is_ours && !header_is_of_connection(name) &&
        !(head->sends_chunks && strcasecmp(name, MHD_HTTP_HEADER_CONTENT_LENGTH) == 0) &&
        !(head->masks_host && strcasecmp(name, MHD_HTTP_HEADER_HOST) == 0))
        head->result = head->result ?: buf_printf(&head->text, "%s: %s\r\n", name, value ?: "");
    return MHD_YES;
}

static int add_masked_host(struct buf *text, const char *mask, unsigned port)
{
    const char *marker = strstr(mask, "${PORT}");
    return strpbrk(mask, "\r\n") ? -EINVAL
           : marker ? buf_printf(text, "Host: %.*s%u%s\r\n", (int)(marker - mask), mask, port,
                                 marker + strlen("${PORT}"))
                    : buf_printf(text, "Host: %s\r\n", mask);
}

static int send_head(struct request *request, bool sends_chunks)
{
    const char *mask = json_text(request->sandbox->record.network, "maskRequestHost");
    struct phrase token = access_token(request->sandbox->record.id);
    struct head head = {.token = token.text, .sends_chunks = sends_chunks, .masks_host = mask};
    head.result = buf_printf(&head.text, "%s %s HTTP/1.1\r\n", request->method, request->target)
                      ?: mask ? add_masked_host(&head.text, mask, request->port)
                              : 0;
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, add_header, &head);
    AUTO_BUF struct buf text = head.text;
    TRY(head.result);
    TRY(buf_printf(&text, "%sConnection: %s\r\n\r\n",
                   sends_chunks ? "Transfer-Encoding: chunked\r\n" : "",
                   http_header(request, MHD_HTTP_HEADER_UPGRADE) ? "Upgrade" : "close"));
    return send_on(request, text.data, text.length);
}

int ports_begin(struct request *request)
{
    struct exchange *exchange = request->state = calloc(1, sizeof(*exchange));
    request->release = exchange_free;
    if (!exchange)
        return -ENOMEM;
    exchange->sends_chunks = http_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    TRY(job_start(json_pack("{s:s, s:s, s:i}", "verb", "connect", "workspace",
                            request->sandbox->record.id, "port", (int)request->port),
                  &exchange->job));
    request->take = take_body;
    request->handle = pass_reply;
    return send_head(request, exchange->sends_chunks);
}
