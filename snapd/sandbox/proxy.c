/*
 * The host's own proxy would serve a second request for any host. So it gets one request, for the
 * host that was checked, with a head that can be read in one way only, and not a byte after its
 * body.
 */
#include "snapd/sandbox/proxy.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/sandbox/relay.h"

#include <ctype.h>

#define HEAD_TIMEOUT (60 * SECOND)
#define HEAD_END "\r\n\r\n"
#define LENGTH_HEADER "Content-Length:"

enum {
    HEAD_MAX = 64 * 1024
};

bool proxy_is_at(const union address *address)
{
    union address own = address_loopback(AF_INET, 0);
    return address_port(address) == PROXY_PORT && address_is_within(address, &own, 32);
}

static bool starts_with_any_case(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

bool proxy_header_is(const char *line, const char *const *starts)
{
    while (*starts && !starts_with_any_case(line, *starts))
        starts++;
    return *starts;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length;
}

static bool is_plain_line(const char *line, const char *end)
{
    while (line < end && (!iscntrl((unsigned char)*line) || *line == '\t'))
        line++;
    return line == end;
}

static bool read_length(const char *line, const char *end, uint64_t *out)
{
    const char *digits = line + strlen(LENGTH_HEADER);
    digits += strspn(digits, " ");
    *out = strtoull(digits, NULL, 10);
    return digits < end && digits + strspn(digits, "0123456789") == end && *out != RELAY_ALL;
}

/* With Max-Forwards, a proxy answers TRACE itself, by quoting the request. */
static bool is_bounded(const char *line, uint64_t *body_length)
{
    bool has_length = false;
    for (const char *end; (end = strstr(line, "\r\n")) && end > line; line = end + 2) {
        if (!is_plain_line(line, end) || line[word_length(line)] != ':' ||
            proxy_header_is(line, STRING_LIST("Transfer-Encoding:", "Upgrade:", "Max-Forwards:")))
            return false;
        if (!starts_with_any_case(line, LENGTH_HEADER))
            continue;
        if (has_length || !read_length(line, end, body_length))
            return false;
        has_length = true;
    }
    return true;
}

/* The server is asked to close, as a client would send its next request here whatever the host. */
static int forward_headers(const char *line, const char *authority, struct buf *out)
{
    TRY(buf_printf(out, "Host: %.*s\r\n", (int)strcspn(authority, "/?# "), authority));
    bool upgrade = strcasestr(line - 1, "\nUpgrade:");
    for (const char *end; (end = strstr(line, "\r\n")) && end > line; line = end + 2)
        if (!proxy_header_is(line, STRING_LIST("Host:", "Proxy-", "Connection:")))
            TRY(buf_add(out, line, (size_t)(end + 2 - line)));
    return buf_printf(out, "Connection: %s\r\n", upgrade ? "upgrade" : "close");
}

void proxy_request_release(struct proxy_request *request)
{
    buf_free(&request->method);
    buf_free(&request->rest);
}

int proxy_parse(const char *head, struct proxy_request *out)
{
    const char *line_end = strstr(head, "\r\n"), *start = head + word_length(head);
    if (!line_end || !is_plain_line(head, line_end) || *start++ != ' ')
        return -EINVAL;
    const char *end = start + strcspn(start, " \r\n");
    AUTO_BUF struct buf url = {0};
    TRY(*end == ' ' ? buf_add(&url, start, (size_t)(end - start)) : -EINVAL);
    TRY(endpoint_parse(url.data, false, &out->target));
    out->kind = CLIENT_CONNECT;
    if (starts_with_any_case(head, "CONNECT "))
        return out->target.port ? 0 : -EINVAL;
    if (!starts_with_any_case(start, "http://"))
        return -EINVAL;
    out->target.port = out->target.port ?: HTTP_PORT;
    bool is_simple = proxy_header_is(end, STRING_LIST(" HTTP/1.1\r\n", " HTTP/1.0\r\n"));
    out->kind = is_simple && !starts_with_any_case(head, "TRACE ") &&
                        is_bounded(line_end + 2, &out->body_length)
                    ? CLIENT_BOUNDED
                    : CLIENT_HTTP;
    const char *authority = start + strlen("http://"),
               *path = authority + strcspn(authority, "/?# ");
    TRY(buf_add(&out->method, head, word_length(head)) ?: buf_add(&out->rest, "/", *path != '/'));
    TRY(buf_add(&out->rest, path, (size_t)(line_end + 2 - path)));
    return forward_headers(line_end + 2, authority, &out->rest);
}

ssize_t proxy_read_head(const struct network *network, int client, struct buf *bytes)
{
    int64_t deadline = clock_steady() + HEAD_TIMEOUT;
    const char *end;
    while (!(end = strstr(buf_text(bytes), HEAD_END)))
        TRY(bytes->length > HEAD_MAX
                ? -EINVAL
                : relay_receive(client, HEAD_MAX, network->stop, deadline, bytes));
    return end + strlen(HEAD_END) - bytes->data;
}

/* Tools show the status line more often than the body, so both give the reason. */
void proxy_refuse(const struct network *network, int client, int status, const char *reason)
{
    AUTO_BUF struct buf answer = {0};
    if (buf_printf(&answer,
                   "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: "
                   "%zu\r\nConnection: close" HEAD_END "%s\n",
                   status, reason, strlen(reason) + 1, reason) == 0)
        relay_send(client, answer.data, answer.length, network->stop);
}

static struct phrase explain(const struct traffic *traffic)
{
    struct phrase target = endpoint_text(&traffic->endpoint);
    if (traffic->verdict == VERDICT_PRIVATE)
        return phrase("snapfs: %s has a private address, and needs --allow %s too",
                      traffic->endpoint.host, endpoint_text(&traffic->address).text);
    return phrase(traffic->verdict == VERDICT_DENIED ? "snapfs: this run has no --allow %s"
                                                     : "snapfs: cannot reach %s",
                  target.text);
}

static int write_head(const struct proxy_request *request, const struct upstream_proxy *proxy,
                      struct buf *out)
{
    struct endpoint shown = request->target;
    shown.port = shown.port == HTTP_PORT && !strchr(shown.host, ':') ? 0 : shown.port;
    return buf_printf(out, "%s %s%s%s%s\r\n", buf_text(&request->method), proxy ? "http://" : "",
                      proxy ? endpoint_text(&shown).text : "", buf_text(&request->rest),
                      proxy ? buf_text(&proxy->authorization) : "");
}

static int serve(struct network *network, int client)
{
    static const char established[] = "HTTP/1.1 200 Connection established" HEAD_END;
    AUTO_BUF struct buf bytes = {0}, head = {0}, forward = {0};
    AUTO(proxy_request_release) struct proxy_request request = {0};
    size_t length = (size_t)TRY(proxy_read_head(network, client, &bytes));
    TRY(buf_add(&head, bytes.data, length) ?: proxy_parse(head.data, &request));

    struct link link;
    struct traffic traffic = outbound_connect(network, &request.target, request.kind, &link);
    AUTO_CLOSE int server = link.fd;
    if (traffic.verdict != VERDICT_ALLOWED) {
        proxy_refuse(network, client, traffic.verdict == VERDICT_UNREACHABLE ? 502 : 403,
                     explain(&traffic).text);
        return 0;
    }
    TRY(request.kind == CLIENT_CONNECT
            ? relay_send(client, established, strlen(established), network->stop)
            : write_head(&request, link.proxy, &forward));
    uint64_t limit = link.proxy ? request.body_length : RELAY_ALL,
             early = min_u64(bytes.length - length, limit);
    TRY(buf_add(&forward, bytes.data + length, early));
    return relay_send(server, forward.data, forward.length, network->stop)
               ?: relay_between(client, server, limit - early, network->stop);
}

void proxy_serve(struct network *network, int client)
{
    if (serve(network, client) == -EINVAL)
        proxy_refuse(network, client, 400,
                     "snapfs: this proxy takes CONNECT, and requests for http:// URLs");
}
