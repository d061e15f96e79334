/*
 * Only the first request of a connection gets the key, and only in a header that is meant for one,
 * since servers quote other headers in their answers. The rest is relayed as bytes, so streams and
 * WebSockets work. Should an answer quote the key all the same, stars take its place.
 */
#include "snapd/sandbox/api_relay.h"

#include "fs/base/bytes.h"
#include "fs/base/random.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/proxy.h"
#include "snapd/sandbox/relay.h"

#include <ctype.h>
#include <curl/curl.h>
#include <poll.h>

#define KEY_HEADERS "Authorization:", "X-Api-Key:", "Api-Key:", "X-Goog-Api-Key:"

enum {
    CHUNK = 16 * 1024,
    KEY_MIN = 8, /* a shorter one turns up in answers by chance */
};

static const char *authority_of(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

static int endpoint_of(const char *url, struct endpoint *out)
{
    TRY(endpoint_parse(url, false, out));
    out->port = out->port ?: starts_with(url, "https:") ? HTTPS_PORT : HTTP_PORT;
    return 0;
}

static bool is_one_word(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return !*text;
}

/* The message leaves the URL out, as it may hold a password. */
int api_route_set_url(struct api_route *route, const char *url, struct error *error)
{
    if (!(starts_with(url, "http://") || starts_with(url, "https://")) || strpbrk(url, "@?#") ||
        !is_one_word(url) || endpoint_of(url, &(struct endpoint){0}) < 0)
        return FAIL_HINT(error, -EINVAL,
                         "write it like https://api.example.org/v1, with no user and no query",
                         "the agent's base URL cannot be used");
    size_t length = strlen(url);
    while (url[length - 1] == '/')
        length--;
    snprintf(route->prefix, sizeof(route->prefix), "/%016llx%016llx",
             (unsigned long long)random_u64(), (unsigned long long)random_u64());
    return buf_add(&route->url, url, length);
}

static int add_key(struct api_route *route, const char *value, const char *stand_in)
{
    AUTO_FREE char *own_value = strdup(value), *own_stand_in = strdup(stand_in);
    TRY(own_value && own_stand_in ? ARRAY_RESERVE(&route->keys, 1) : -ENOMEM);
    return ARRAY_PUSH(&route->keys, (struct api_key){STEAL(own_value), STEAL(own_stand_in)});
}

int api_route_add_key(struct api_route *route, const char *name, const char *value,
                      struct error *error)
{
    return is_one_word(value)
               ? add_key(route, value, phrase(STAND_IN "%zu", route->keys.count + 1).text)
               : FAIL(error, -EINVAL,
                      "%s is not a valid key: it has a space or a control character", name);
}

int api_route_inner_url(const struct api_route *route, struct buf *out)
{
    return buf_printf(out, "http://127.0.0.1:%d%s", API_PORT, route->prefix);
}

int api_route_copy(const struct api_route *route, char *const *variables, struct api_route *out)
{
    memcpy(out->prefix, route->prefix, sizeof(out->prefix));
    ARRAY_EACH (key, &route->keys)
        TRY(add_key(out, key->value, key->stand_in));
    for (const char *const *name = STRING_LIST("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE");
         *name && !out->ca_file.length; name++)
        TRY(buf_printf(&out->ca_file, "%s", environment_get(variables, *name) ?: ""));
    return buf_printf(&out->url, "%s", route->url.data);
}

void api_route_release(struct api_route *route)
{
    ARRAY_EACH (key, &route->keys)
        free(key->stand_in);
    ARRAY_FREE_OWNING(&route->keys, value);
    buf_free(&route->url);
    buf_free(&route->ca_file);
}

static int add_header(const struct api_route *route, const char *line, const char *end,
                      struct buf *out)
{
    ARRAY_EACH (key, &route->keys) {
        const char *start = end - strlen(key->stand_in);
        if (proxy_header_is(line, STRING_LIST(KEY_HEADERS)) && start > line &&
            starts_with(start, key->stand_in))
            return buf_printf(out, "%.*s%s\r\n", (int)(start - line), line, key->value);
    }
    return proxy_header_is(line, STRING_LIST("Accept-Encoding:", "Sec-WebSocket-Extensions:"))
               ? 0
               : buf_printf(out, "%.*s\r\n", (int)(end - line), line);
}

/* The request is read as one to a proxy, for the server's URL. Returns -EINVAL if it is not ours.
 */
static int rewrite_head(const struct api_route *route, const char *head, struct buf *out)
{
    AUTO_BUF struct buf absolute = {0};
    AUTO(proxy_request_release) struct proxy_request request = {0};
    const char *path = head + strcspn(head, " ") + 1;
    if (!path[-1] || !starts_with(path, route->prefix) ||
        !strchr("/? ", path[strlen(route->prefix)]) ||
        proxy_header_is(head, STRING_LIST("TRACE ", "CONNECT ")))
        return -EINVAL;
    TRY(buf_printf(&absolute, "%.*shttp://%s%s", (int)(path - head), head,
                   authority_of(route->url.data), path + strlen(route->prefix)));
    TRY(proxy_parse(absolute.data, &request) ?: buf_printf(out, "%s ", request.method.data));
    for (const char *line = request.rest.data, *end; (end = strstr(line, "\r\n")); line = end + 2)
        TRY(add_header(route, line, end, out));
    return buf_add(out, "\r\n", 2);
}

static bool is_loopback(const struct endpoint *server)
{
    union address address;
    return address_parse(server->host, &address) == 0 ? address_is_loopback(&address)
                                                      : strcmp(server->host, "localhost") == 0;
}

static CURLcode connect_to_server(struct network *network, CURL *handle)
{
    const struct api_route *route = &network->api;
    struct traffic traffic = {0};
    endpoint_of(route->url.data, &traffic.endpoint);
    const struct upstream_proxy *proxy =
        is_loopback(&traffic.endpoint) ? NULL
                                       : upstream_choose(&network->upstream, &traffic.endpoint,
                                                         starts_with(route->url.data, "http:"));
    if (route->ca_file.length)
        curl_easy_setopt(handle, CURLOPT_CAINFO, route->ca_file.data);
    CURLcode code = upstream_connect_handle(handle, route->url.data, proxy ? proxy->url.data : "");
    traffic.verdict = code ? VERDICT_UNREACHABLE : VERDICT_ALLOWED;
    network_note(network, &traffic);
    return code;
}

/* Returns how many bytes can be passed on. The others may be the start of a key. */
static size_t hide_keys(const struct api_route *route, struct buf *bytes)
{
    size_t held = 0;
    ARRAY_EACH (key, &route->keys) {
        size_t length = strlen(key->value);
        if (length < KEY_MIN)
            continue;
        for (char *found; (found = memmem(bytes->data, bytes->length, key->value, length));)
            memset(found, *key->value == '*' ? '-' : '*', length);
        for (size_t part = min_u64(length - 1, bytes->length); part > held; part--)
            if (memcmp(bytes->data + bytes->length - part, key->value, part) == 0)
                held = part;
    }
    return bytes->length - held;
}

struct exchange {
    struct network *network;
    CURL *handle;
    int client;
    struct buf outward, inward;
};

static void exchange_release(struct exchange *exchange)
{
    curl_easy_cleanup(exchange->handle);
    buf_free(&exchange->outward);
    buf_free(&exchange->inward);
}

/* TLS may hold bytes that poll() does not see, so this reads until there are none. */
static int pass_inward(struct exchange *exchange)
{
    struct buf *inward = &exchange->inward;
    for (char chunk[CHUNK];;) {
        size_t n = 0;
        if (curl_easy_recv(exchange->handle, chunk, sizeof(chunk), &n) == CURLE_AGAIN)
            return 0;
        TRY(buf_add(inward, chunk, n));
        size_t ready = n ? hide_keys(&exchange->network->api, inward) : inward->length;
        TRY(relay_send(exchange->client, inward->data, ready, exchange->network->stop));
        buf_remove(inward, 0, ready);
        TRY(n ? 0 : -ECONNRESET);
    }
}

/* A server that has stopped reading may still answer. */
static void pass_outward(struct exchange *exchange)
{
    struct buf *outward = &exchange->outward;
    size_t n = 0;
    CURLcode code = curl_easy_send(exchange->handle, outward->data, outward->length, &n);
    buf_remove(outward, 0, code && code != CURLE_AGAIN ? outward->length : n);
}

static int relay(struct exchange *exchange)
{
    int stop = exchange->network->stop;
    curl_socket_t server = CURL_SOCKET_BAD;
    TRY(curl_easy_getinfo(exchange->handle, CURLINFO_ACTIVESOCKET, &server) ? -EIO : 0);
    for (;;) {
        bool sends = exchange->outward.length;
        struct pollfd waits[] = {{stop, POLLIN, 0},
                                 {sends ? -1 : exchange->client, POLLIN, 0},
                                 {server, (short)(POLLIN | (sends ? POLLOUT : 0)), 0}};
        poll(waits, COUNT_OF(waits), -1);
        TRY(waits[0].revents ? -ECANCELED : 0);
        TRY(waits[1].revents
                ? relay_receive(exchange->client, CHUNK, stop, INT64_MAX, &exchange->outward)
                : 0);
        if (exchange->outward.length)
            pass_outward(exchange);
        TRY(waits[2].revents & ~POLLOUT ? pass_inward(exchange) : 0);
    }
}

static int serve(struct network *network, int client)
{
    AUTO(exchange_release) struct exchange exchange = {network, curl_easy_init(), client, {0}, {0}};
    AUTO_BUF struct buf bytes = {0}, head = {0};
    size_t length = (size_t)TRY(proxy_read_head(network, client, &bytes));
    TRY(buf_add(&head, bytes.data, length));
    TRY(rewrite_head(&network->api, head.data, &exchange.outward));
    TRY(buf_add(&exchange.outward, bytes.data + length, bytes.length - length));
    CURLcode code =
        exchange.handle ? connect_to_server(network, exchange.handle) : CURLE_FAILED_INIT;
    if (code == CURLE_OK)
        return relay(&exchange);
    proxy_refuse(
        network, client, 502,
        phrase("snapfs: cannot reach %s: %s", network->api.url.data, curl_easy_strerror(code))
            .text);
    return 0;
}

void api_relay_serve(struct network *network, int client)
{
    if (serve(network, client) == -EINVAL)
        proxy_refuse(network, client, 403, "snapfs: this port serves only an agent's base URL");
}
