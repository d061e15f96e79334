/* A remote in a bucket. It takes three operations: GetObject, PutObject and ListObjectsV2. */
#include "snapd/remote/http.h"
#include "snapd/remote/xml.h"

#define PAGE_LIMIT (16 * MIB) /* a page has a thousand keys */

enum {
    PAGES_LIMIT = 100000
};

static void exchange_release(struct exchange *exchange)
{
    buf_free(&exchange->body);
}

#define AUTO_EXCHANGE AUTO(exchange_release)

struct server_error {
    char code[64], message[256];
};

static int read_server_error(void *context, const char *element, const char *text)
{
    struct server_error *server_error = context;
    if (strcmp(element, "Code") == 0)
        snprintf(server_error->code, sizeof(server_error->code), "%s", text);
    if (strcmp(element, "Message") == 0)
        snprintf(server_error->message, sizeof(server_error->message), "%s", text);
    return 0;
}

static int add_hint(const struct s3_settings *settings, const struct exchange *exchange,
                    const char *code, struct error *error)
{
    /* These come with status 400. */
    if (strcmp(code, "ExpiredToken") == 0 || strcmp(code, "InvalidToken") == 0 ||
        strcmp(code, "TokenRefreshRequired") == 0) {
        error_hint(
            error,
            "renew AWS_SESSION_TOKEN or the profile's login, then repeat the command to resume");
        return -EACCES;
    }
    if (strcmp(code, "RequestTimeTooSkewed") == 0) {
        error_hint(error, "set this machine's clock");
        return -EACCES;
    }
    if (*exchange->region && strcmp(exchange->region, settings->region.data) != 0) {
        error_hint(error, "the bucket is in %s: set AWS_REGION to that", exchange->region);
        return -EINVAL;
    }
    if (exchange->status == 401 || exchange->status == 403) {
        error_hint(error,
                   settings->credentials.key_id.length
                       ? "check the key, and that it may list, read and write the bucket"
                       : "export AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE");
        return -EACCES;
    }
    error_hint(error, "check the bucket's name, AWS_ENDPOINT_URL and AWS_REGION");
    return exchange->status == 404 ? -ENOENT : exchange->status == 507 ? -ENOSPC : -EIO;
}

/* Returns -ENOENT with no message for a key that is not there. */
static int explain_status(const struct remote *remote, const struct exchange *exchange,
                          struct error *error)
{
    const struct s3_settings *settings = &((const struct http *)remote->state)->settings;
    struct server_error server_error = {"", ""};
    xml_read(&exchange->body, read_server_error, &server_error);
    if (exchange->status == 404 && exchange->ranged &&
        strcmp(server_error.code, "NoSuchBucket") != 0)
        return -ENOENT;
    error_format(error, 0, "%s refused %s: %ld%s%s%s%s", settings->host.data, remote->address,
                 exchange->status, *server_error.code ? " " : "", server_error.code,
                 *server_error.message ? ": " : "", server_error.message);
    return add_hint(settings, exchange, server_error.code, error);
}

static int exchange_key(struct http *http, const char *key, struct exchange *exchange,
                        struct error *error)
{
    AUTO_BUF struct buf url = {0};
    TRY(buf_printf(&url, "%s/", http->settings.bucket_url.data));
    TRY(http_escape(&url, buf_text(&http->settings.prefix), "/") ?: http_escape(&url, key, "/"));
    exchange->url = url.data;
    return http_exchange(http, exchange, error);
}

/* The codes of Alibaba, Tencent, Huawei, Volcengine and CoreWeave. */
static bool refuses_paths(const struct server_error *server_error)
{
    static const char *const codes[] = {"SecondLevelDomainForbidden", "PathStyleDomainForbidden",
                                        "VirtualHostDomainRequired", "InvalidPathAccess",
                                        "PathStyleRequestNotAllowed"};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strcmp(server_error->code, codes[i]) == 0)
            return true;
    return false;
}

static int read_bucket_name(void *context, const char *element, const char *text)
{
    struct buf *name = context;
    if (strcmp(element, "ListAllMyBucketsResult") == 0)
        buf_resize(name, 0);
    return strcmp(element, "Name") == 0 ? buf_printf(name, "%s", text) : 0;
}

/*
 * A key's status would prove nothing: a server that ignores the host's name takes the start of the
 * key for another bucket. A listing says which bucket it is of.
 */
static bool serves_hosted_url(struct http *http)
{
    const struct s3_settings *settings = &http->settings;
    AUTO_BUF struct buf url = {0}, name = {0};
    if (buf_printf(&url, "%s/?list-type=2&max-keys=1&prefix=", settings->hosted_url.data) < 0 ||
        http_escape(&url, buf_text(&settings->prefix), "") < 0)
        return false;
    AUTO_EXCHANGE struct exchange exchange = {
        .url = url.data, .span.length = PAGE_LIMIT, .once = true};
    return http_exchange(http, &exchange, &(struct error){0}) == 0 && exchange.status == 200 &&
           xml_read(&exchange.body, read_bucket_name, &name) == 0 &&
           buf_equal(&name, &settings->bucket);
}

static bool needs_hosted_url(struct http *http, const struct exchange *first)
{
    if (first->status / 100 == 2)
        return false;
    struct server_error server_error = {"", ""};
    xml_read(&first->body, read_server_error, &server_error);
    return refuses_paths(&server_error) ||
           (strcmp(server_error.code, "NoSuchKey") != 0 && serves_hosted_url(http));
}

/* The first request settles the bucket's address. It is remote_open()'s, so no other is made yet.
 */
static int fetch_key(struct http *http, const char *key, struct exchange *exchange,
                     struct error *error)
{
    struct s3_settings *settings = &http->settings;
    TRY(exchange_key(http, key, exchange, error));
    if (!settings->hosted_url.length)
        return 0;
    if (!needs_hosted_url(http, exchange)) {
        buf_free(&settings->hosted_url);
        return 0;
    }
    buf_free(&settings->bucket_url);
    settings->bucket_url = settings->hosted_url;
    settings->hosted_url = (struct buf){0};
    return exchange_key(http, key, exchange, error);
}

static int get(struct remote *remote, const char *key, struct span span, struct buf *out,
               struct error *error)
{
    AUTO_EXCHANGE struct exchange exchange = {.span = span, .ranged = true};
    TRY(fetch_key(remote->state, key, &exchange, error));
    if (exchange.status == 416) /* the file ends before the span */
        return 0;
    if (exchange.status == 200 && span.offset)
        return FAIL(error, -ENOTSUP, "the server of %s does not serve ranges", remote->address);
    return exchange.status == 200 || exchange.status == 206
               ? buf_add(out, buf_text(&exchange.body), exchange.body.length)
               : explain_status(remote, &exchange, error);
}

static int put(struct remote *remote, const char *key, const struct buf *bytes, struct error *error)
{
    AUTO_EXCHANGE struct exchange exchange = {.upload = bytes};
    TRY(exchange_key(remote->state, key, &exchange, error));
    return exchange.status / 100 == 2 ? 0 : explain_status(remote, &exchange, error);
}

struct listing {
    remote_visitor *visit;
    void *context;
    struct buf prefix, key, token;
    uint64_t size;
    bool is_listing, goes_on;
};

static void listing_release(struct listing *listing)
{
    buf_free(&listing->prefix);
    buf_free(&listing->key);
    buf_free(&listing->token);
}

static int set_text(struct buf *buf, const char *text)
{
    buf_resize(buf, 0);
    return buf_printf(buf, "%s", text);
}

static int read_listing(void *context, const char *element, const char *text)
{
    struct listing *listing = context;
    if (strcmp(element, "Key") == 0)
        return set_text(&listing->key, text);
    if (strcmp(element, "NextContinuationToken") == 0)
        return set_text(&listing->token, text);
    if (strcmp(element, "Size") == 0)
        listing->size = strtoull(text, NULL, 10);
    listing->goes_on |= strcmp(element, "IsTruncated") == 0 && strcmp(text, "true") == 0;
    listing->is_listing = strcmp(element, "ListBucketResult") == 0;
    return strcmp(element, "Contents") == 0 &&
                   starts_with(buf_text(&listing->key), listing->prefix.data)
               ? listing->visit(listing->context, listing->key.data + listing->prefix.length,
                                listing->size)
               : 0;
}

/* The query is in the order in which it is signed. */
static int page_url(const struct http *http, const struct listing *listing, struct buf *url)
{
    TRY(buf_printf(url, "%s/?", http->settings.bucket_url.data));
    if (listing->token.length)
        TRY(buf_printf(url, "continuation-token=") ?: http_escape(url, listing->token.data, "")
                ?: buf_printf(url, "&"));
    return buf_printf(url, "list-type=2&prefix=") ?: http_escape(url, listing->prefix.data, "");
}

static int list_page(struct remote *remote, struct listing *listing, struct error *error)
{
    AUTO_BUF struct buf url = {0}, asked = {0};
    TRY(page_url(remote->state, listing, &url));
    AUTO_EXCHANGE struct exchange exchange = {.url = url.data, .span.length = PAGE_LIMIT};
    TRY(http_exchange(remote->state, &exchange, error));
    if (exchange.status != 200)
        return explain_status(remote, &exchange, error);
    asked = listing->token;
    listing->token = (struct buf){0};
    listing->goes_on = false;
    int r = xml_read(&exchange.body, read_listing, listing);
    bool is_stuck =
        listing->goes_on && (!listing->token.length || buf_equal(&asked, &listing->token));
    return r == -EPROTO || (r == 0 && (!listing->is_listing || is_stuck))
               ? FAIL_HINT(error, -EIO, "check AWS_ENDPOINT_URL",
                           "the server of %s does not list it as S3 does", remote->address)
               : r;
}

static int list(struct remote *remote, const char *folder, remote_visitor *visit, void *context,
                struct error *error)
{
    const struct http *http = remote->state;
    AUTO(listing_release) struct listing listing = {.visit = visit, .context = context};
    TRY(buf_printf(&listing.prefix, "%s%s", buf_text(&http->settings.prefix), folder));
    for (int pages = 0; pages == 0 || listing.goes_on; pages++)
        TRY(pages < PAGES_LIMIT ? list_page(remote, &listing, error) : -E2BIG);
    return 0;
}

static void close_s3(void *state)
{
    http_close(state);
    free(state);
}

int s3_open(struct remote *remote, const char *location, const struct caller *caller)
{
    static const struct remote_kind kind = {get, put, list, close_s3, true};
    remote->kind = &kind;
    remote->state = calloc(1, sizeof(struct http));
    return remote->state ? http_open(remote, location, caller, remote->state) : -ENOMEM;
}
