/*
 * A connection is decided once, and then leads to that one address whatever else is sent on it. The
 * name is checked before it is resolved, so that no refused name reaches a name server; and the
 * address that was checked is the one connected to, so that a second answer cannot differ.
 */
#include "snapd/sandbox/proxy.h"

#include "fs/base/clock.h"
#include "snapd/sandbox/relay.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

#define HEAD_TIMEOUT (60 * SECOND)
#define HEAD_END "\r\n\r\n"

enum {
    HEAD_MAX = 64 * 1024,
    HTTP_PORT = 80,
};

DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)

static bool starts_with_any_case(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

/* The server is asked to close, as a client would send its next request here whatever the host. */
static int forward_headers(const char *line, const char *authority, struct buf *out)
{
    TRY(buf_printf(out, "Host: %.*s\r\n", (int)strcspn(authority, "/?# "), authority));
    bool upgrade = strcasestr(line - 1, "\nUpgrade:");
    for (const char *end; (end = strstr(line, "\r\n")) && end > line; line = end + 2)
        if (!starts_with_any_case(line, "Host:") && !starts_with(line, "Proxy-") &&
            !starts_with_any_case(line, "Connection:"))
            TRY(buf_add(out, line, (size_t)(end + 2 - line)));
    return buf_printf(out, "Connection: %s" HEAD_END, upgrade ? "upgrade" : "close");
}

int proxy_parse(const char *head, struct endpoint *target, struct buf *forward)
{
    const char *line_end = strstr(head, "\r\n"), *start = head + strcspn(head, " \r\n");
    if (!line_end || *start++ != ' ')
        return -EINVAL;
    const char *end = start + strcspn(start, " \r\n");
    AUTO_BUF struct buf url = {0};
    TRY(*end == ' ' ? buf_add(&url, start, (size_t)(end - start)) : -EINVAL);
    TRY(endpoint_parse(url.data, false, target));
    if (starts_with_any_case(head, "CONNECT "))
        return target->port ? 0 : -EINVAL;
    if (!starts_with_any_case(start, "http://"))
        return -EINVAL;
    target->port = target->port ?: HTTP_PORT;
    const char *authority = start + strlen("http://"),
               *path = authority + strcspn(authority, "/?# ");
    TRY(buf_add(forward, head, (size_t)(start - head)) ?: buf_add(forward, "/", *path != '/'));
    TRY(buf_add(forward, path, (size_t)(line_end + 2 - path)));
    return forward_headers(line_end + 2, authority, forward);
}

/* Returns the head's length. What came after it stays in the buffer. */
static ssize_t read_head(const struct proxy *proxy, int client, struct buf *bytes)
{
    int64_t deadline = clock_steady() + HEAD_TIMEOUT;
    const char *end;
    while (!(end = strstr(buf_text(bytes), HEAD_END))) {
        char chunk[4096];
        TRY(bytes->length > HEAD_MAX ? -EINVAL
                                     : relay_await(client, POLLIN, proxy->stop, deadline));
        ssize_t n = recv(client, chunk, sizeof(chunk), 0);
        if (n == 0 || (n < 0 && errno != EAGAIN))
            return -ECONNRESET;
        TRY(buf_add(bytes, chunk, n > 0 ? (size_t)n : 0));
    }
    return end + strlen(HEAD_END) - bytes->data;
}

static enum verdict reach(const struct proxy *proxy, const struct endpoint *target, int *server)
{
    if (!policy_allows_name(proxy->rules, target))
        return VERDICT_DENIED;
    char port[8];
    snprintf(port, sizeof(port), "%u", target->port);
    AUTO(freeaddrinfop) struct addrinfo *found = NULL;
    if (getaddrinfo(target->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) !=
        0)
        return VERDICT_UNREACHABLE;
    enum verdict verdict = VERDICT_PRIVATE;
    for (const struct addrinfo *at = found; at; at = at->ai_next) {
        if (!policy_allows_address(proxy->rules, at->ai_addr))
            continue;
        verdict = VERDICT_UNREACHABLE;
        *server = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (*server >= 0 && relay_connect(*server, at->ai_addr, at->ai_addrlen, proxy->stop) == 0)
            return VERDICT_ALLOWED;
        close_fd(server);
    }
    return verdict;
}

/* Tools show the status line more often than the body, so both give the reason. */
static void refuse(const struct proxy *proxy, int client, int status, const char *reason,
                   const char *host)
{
    AUTO_BUF struct buf text = {0}, answer = {0};
    if (buf_printf(&text, reason, host) == 0 &&
        buf_printf(&answer,
                   "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: "
                   "%zu\r\nConnection: close" HEAD_END "%s\n",
                   status, text.data, text.length + 1, text.data) == 0)
        relay_send(client, answer.data, answer.length, proxy->stop);
}

static int serve(const struct proxy *proxy, int client)
{
    static const char *const reasons[] = {
        [VERDICT_DENIED] = "snapfs: no --allow names %s",
        [VERDICT_PRIVATE] = "snapfs: %s has a private address, which --allow must name too",
        [VERDICT_UNREACHABLE] = "snapfs: cannot reach %s",
    };
    static const char established[] = "HTTP/1.1 200 Connection established" HEAD_END;
    AUTO_BUF struct buf bytes = {0}, head = {0}, forward = {0};
    struct endpoint target = {0};
    ssize_t length = TRY(read_head(proxy, client, &bytes));
    TRY(buf_add(&head, bytes.data, (size_t)length) ?: proxy_parse(head.data, &target, &forward));

    AUTO_CLOSE int server = -1;
    enum verdict verdict = reach(proxy, &target, &server);
    proxy->note(proxy->context, &target, verdict);
    if (verdict != VERDICT_ALLOWED) {
        refuse(proxy, client, verdict == VERDICT_UNREACHABLE ? 502 : 403, reasons[verdict],
               target.host);
        return 0;
    }
    TRY(forward.length ? 0 : relay_send(client, established, strlen(established), proxy->stop));
    TRY(buf_add(&forward, bytes.data + length, bytes.length - (size_t)length));
    return relay_send(server, forward.data, forward.length, proxy->stop)
               ?: relay_between(client, server, proxy->stop);
}

void proxy_serve(const struct proxy *proxy, int client)
{
    if (serve(proxy, client) == -EINVAL)
        refuse(proxy, client, 400, "snapfs: %s",
               "this proxy takes CONNECT, and requests for http:// URLs");
}
