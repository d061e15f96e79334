/*
 * libcurl speaks to the proxy, be it HTTP or SOCKS. Its settings are explicit, since by default it
 * would read the daemon's environment. No message quotes a proxy's URL, which may hold a password.
 */
#include "snapd/sandbox/upstream.h"

#include "fs/base/phrase.h"
#include "snapd/sandbox/environment.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <openssl/evp.h>

#define BLANKS " \t\r\n"
#define CONNECT_SECONDS 15L
#define DEFAULT_PORT "1080" /* curl's */

DEFINE_CLEANUP(CURL, curl_easy_cleanup)
DEFINE_CLEANUP(CURLU, curl_url_cleanup)

/* Returns the name of the first variable that is not blank, or NULL. */
static const char *first_set(char *const *variables, const char *const *names, const char **value)
{
    for (; *names; names++) {
        *value = environment_get(variables, *names) ?: "";
        *value += strspn(*value, BLANKS);
        if (**value)
            break;
    }
    return *names;
}

/* Appends a part of a URL, or else `missing`. */
static int add_part(CURLU *url, CURLUPart part, const char *missing, struct buf *out)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_URLDECODE);
    int r = buf_printf(out, "%s", text ?: missing);
    curl_free(text);
    return r;
}

static int describe_http_proxy(CURLU *url, struct upstream_proxy *out)
{
    AUTO_BUF struct buf login = {0};
    TRY(buf_printf(&out->server, "http://") ?: add_part(url, CURLUPART_HOST, "", &out->server));
    TRY(buf_add(&out->server, ":", 1) ?: add_part(url, CURLUPART_PORT, DEFAULT_PORT, &out->server));
    TRY(add_part(url, CURLUPART_USER, "", &login));
    if (!login.length)
        return 0;
    TRY(buf_add(&login, ":", 1) ?: add_part(url, CURLUPART_PASSWORD, "", &login));
    AUTO_FREE unsigned char *encoded = malloc(2 * login.length + 4);
    if (!encoded)
        return -ENOMEM;
    EVP_EncodeBlock(encoded, (const unsigned char *)login.data, (int)login.length);
    return buf_printf(&out->authorization, "Proxy-Authorization: Basic %s\r\n", encoded);
}

static int read_proxy(char *const *variables, const char *const *names, struct upstream_proxy *out,
                      struct error *error)
{
    const char *value, *name = first_set(variables, names, &value);
    if (!name)
        return 0;
    TRY(buf_printf(&out->url, "%s%.*s", strstr(value, "://") ? "" : "http://",
                   (int)strcspn(value, BLANKS), value));
    AUTO(curl_url_cleanupp) CURLU *url = curl_url();
    AUTO_BUF struct buf scheme = {0};
    if (curl_url_set(url, CURLUPART_URL, out->url.data, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK)
        TRY(add_part(url, CURLUPART_SCHEME, "", &scheme));
    if (strcmp(buf_text(&scheme), "http") == 0)
        return describe_http_proxy(url, out);
    return starts_with(buf_text(&scheme), "socks")
               ? 0
               : FAIL_HINT(error, -EINVAL,
                           "write it like http://proxy.example:3128 or "
                           "socks5h://proxy.example:1080, or unset it",
                           "--allow cannot use the proxy in %s", name);
}

int upstream_read(char *const *variables, struct upstream *out, struct error *error)
{
    const char *direct;
    TRY(read_proxy(variables, STRING_LIST("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
                   &out->for_http, error));
    TRY(read_proxy(variables, STRING_LIST("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
                   &out->for_others, error));
    first_set(variables, STRING_LIST("no_proxy", "NO_PROXY"), &direct);
    return buf_printf(&out->no_proxy, "%s", direct);
}

static void release_proxy(struct upstream_proxy *proxy)
{
    buf_free(&proxy->url);
    buf_free(&proxy->server);
    buf_free(&proxy->authorization);
}

void upstream_release(struct upstream *upstream)
{
    release_proxy(&upstream->for_http);
    release_proxy(&upstream->for_others);
    buf_free(&upstream->no_proxy);
}

/* An entry of no_proxy is "*", a domain with all below it, an address, or ADDRESS/BITS. */
static bool covers(char *entry, const struct endpoint *target)
{
    if (strcmp(entry, "*") == 0)
        return true;
    char *bits = entry;
    strsep(&bits, "/");
    struct endpoint listed;
    union address address, network;
    if (endpoint_parse(entry + strspn(entry, "*."), false, &listed) < 0 ||
        (listed.port && target->port && listed.port != target->port))
        return false;
    bool is_address = address_parse(target->host, &address) == 0;
    if (is_address && bits)
        return address_parse(listed.host, &network) == 0 &&
               address_is_within(&address, &network, (unsigned)strtoul(bits, NULL, 10));
    return strcmp(target->host, listed.host) == 0 ||
           (!is_address && name_is_below(target->host, listed.host));
}

const struct upstream_proxy *upstream_choose(const struct upstream *upstream,
                                             const struct endpoint *target, bool http)
{
    const struct upstream_proxy *proxy = http ? &upstream->for_http : &upstream->for_others;
    if (!proxy->url.length)
        return NULL;
    AUTO_FREE char *entries = strdup(buf_text(&upstream->no_proxy));
    for (char *rest = entries, *entry; (entry = strsep(&rest, "," BLANKS));)
        if (covers(entry, target))
            return NULL;
    return proxy;
}

int upstream_connect_handle(void *handle, const char *url, const char *proxy)
{
    return (int)(curl_easy_setopt(handle, CURLOPT_URL, url)
        ?: curl_easy_setopt(handle, CURLOPT_PROXY, proxy)
        ?: curl_easy_setopt(handle, CURLOPT_NOPROXY, "")
        ?: curl_easy_setopt(handle, CURLOPT_HTTPPROXYTUNNEL, 1L)
        ?: curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1)
        ?: curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L)
        ?: curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L)
        ?: curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS)
        ?: curl_easy_perform(handle));
}

static int connect_to(const char *url, const char *proxy)
{
    AUTO(curl_easy_cleanupp) CURL *handle = curl_easy_init();
    curl_socket_t fd = CURL_SOCKET_BAD;
    if (!handle || upstream_connect_handle(handle, url, proxy) ||
        curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &fd))
        return -ECONNREFUSED;
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return own < 0 ? last_error() : own;
}

int upstream_tunnel(const struct upstream_proxy *proxy, const struct endpoint *target)
{
    return connect_to(phrase("http://%s", endpoint_text(target).text).text, proxy->url.data);
}

int upstream_connect(const struct upstream_proxy *proxy)
{
    return connect_to(proxy->server.data, "");
}
