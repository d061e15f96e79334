/*
 * Every libcurl setting is explicit: by default it would take proxies from the daemon's
 * environment, which is that of whoever started it. No redirect is followed, so credentials go to
 * one server.
 */
#include "snapd/remote/http.h"

#include "fs/base/clock.h"
#include "fs/base/random.h"
#include "snapd/remote/signature.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>

#include "config.h"

#define FIRST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (20 * SECOND)
#define COMPLAINT_LIMIT (64 * KIB) /* of an answer that is no success */
#define CONNECT_SECONDS 15L
#define STALL_SECONDS 60L /* at under a KiB a second */

struct attempt {
    struct http *http;
    struct exchange *exchange;
    struct signed_request request;
    CURL *handle;
    struct curl_slist *headers;
    bool has_enough;
    int64_t moved; /* bytes, as the meter has been told */
    int failure;   /* ours, as opposed to libcurl's */
};

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

int http_open(struct remote *remote, const char *location, const struct caller *caller,
              struct http *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    out->remote = remote;
    return s3_settings_read(remote, location, caller, &out->settings);
}

void http_close(struct http *http)
{
    ARRAY_EACH (handle, &http->idle)
        curl_easy_cleanup(*handle);
    ARRAY_FREE(&http->idle);
    s3_settings_release(&http->settings);
}

int http_escape(struct buf *url, const char *text, const char *kept)
{
    for (; *text; text++)
        TRY(isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(kept, *text)
                ? buf_add(url, text, 1)
                : buf_printf(url, "%%%02X", (unsigned char)*text));
    return 0;
}

static CURL *take_handle(struct http *http)
{
    GUARD(&http->lock);
    CURL **last = ARRAY_LAST(&http->idle);
    if (!last)
        return curl_easy_init();
    CURL *handle = *last;
    http->idle.count--;
    return handle;
}

static void return_handle(struct http *http, CURL *handle)
{
    curl_easy_reset(handle);
    GUARD(&http->lock);
    if (ARRAY_PUSH(&http->idle, handle) < 0)
        curl_easy_cleanup(handle);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct attempt *attempt = context;
    struct exchange *exchange = attempt->exchange;
    curl_easy_getinfo(attempt->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    uint64_t limit =
        exchange->status / 100 == 2 && !exchange->upload ? exchange->span.length : COMPLAINT_LIMIT;
    size_t taken = min_u64(size * count, limit - min_u64(limit, exchange->body.length));
    attempt->has_enough = taken < size * count;
    attempt->failure = buf_add(&exchange->body, bytes, taken);
    return attempt->failure ? 0 : taken;
}

static int note_progress(void *context, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive;
    (void)to_send;
    struct attempt *attempt = context;
    int r = remote_note_under_way(attempt->http->remote, received + sent - attempt->moved);
    attempt->moved = received + sent;
    attempt->failure = attempt->failure ?: r;
    return attempt->failure != 0;
}

#define SET(handle, option, value) \
    TRY(curl_easy_setopt(handle, CURLOPT_##option, value) == CURLE_OK ? 0 : -ENOMEM)

static int set_connection(CURL *handle, const struct s3_settings *settings)
{
    SET(handle, NOSIGNAL, 1L);
    SET(handle, PROTOCOLS_STR, "http,https");
    SET(handle, USERAGENT, "snapfs/" SNAPFS_VERSION);
    SET(handle, CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(handle, LOW_SPEED_LIMIT, (long)KIB);
    SET(handle, LOW_SPEED_TIME, STALL_SECONDS);
    SET(handle, BUFFERSIZE, (long)(256 * KIB));
    SET(handle, PROXY, buf_text(&settings->proxy));
    SET(handle, NOPROXY, buf_text(&settings->no_proxy));
    if (settings->ca_bundle.length)
        SET(handle, CAINFO, settings->ca_bundle.data);
    return 0;
}

/* The headers are set for each attempt, as a signature expires. */
static int set_headers(struct attempt *attempt)
{
    AUTO_STRINGS struct strings lines = {0};
    TRY(signature_headers(&attempt->http->settings, &attempt->request, &lines));
    curl_slist_free_all(STEAL(attempt->headers));
    ARRAY_EACH (line, &lines) {
        struct curl_slist *longer = curl_slist_append(attempt->headers, *line);
        if (!longer)
            return -ENOMEM;
        attempt->headers = longer;
    }
    SET(attempt->handle, HTTPHEADER, attempt->headers);
    return 0;
}

static int set_request(struct attempt *attempt)
{
    CURL *handle = attempt->handle;
    const struct exchange *exchange = attempt->exchange;
    SET(handle, URL, exchange->url);
    SET(handle, WRITEFUNCTION, receive);
    SET(handle, WRITEDATA, attempt);
    SET(handle, XFERINFOFUNCTION, note_progress);
    SET(handle, XFERINFODATA, attempt);
    SET(handle, NOPROGRESS, 0L);
    if (exchange->ranged)
        SET(handle, RANGE,
            phrase("%" PRIu64 "-%" PRIu64, exchange->span.offset,
                   exchange->span.offset + exchange->span.length - 1)
                .text);
    if (!exchange->upload)
        return 0;
    SET(handle, CUSTOMREQUEST, "PUT");
    SET(handle, POSTFIELDSIZE_LARGE, (curl_off_t)exchange->upload->length);
    SET(handle, POSTFIELDS, buf_text(exchange->upload));
    return 0;
}

static CURLcode perform(struct attempt *attempt)
{
    struct exchange *exchange = attempt->exchange;
    buf_resize(&exchange->body, 0);
    attempt->has_enough = false;
    CURLcode code = curl_easy_perform(attempt->handle);
    note_progress(attempt, 0, 0, 0, 0);
    curl_easy_getinfo(attempt->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    struct curl_header *region;
    if (curl_easy_header(attempt->handle, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region) ==
        CURLHE_OK)
        snprintf(exchange->region, sizeof(exchange->region), "%s", region->value);
    return attempt->has_enough ? CURLE_OK : code;
}

static bool is_final(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
           code == CURLE_OUT_OF_MEMORY;
}

/* Amazon returns 400 for a body that came too slowly or damaged, and 409 if two writes race. */
static bool is_transient(const struct exchange *exchange)
{
    long status = exchange->status;
    const char *body = buf_text(&exchange->body);
    return (status >= 500 && status != 501 && status != 507) || status == 408 || status == 409 ||
           status == 429 ||
           (status == 400 && (strstr(body, "RequestTimeout") || strstr(body, "IncompleteBody") ||
                              strstr(body, "SHA256Mismatch")));
}

/* libcurl's own message is not used, as it may quote a proxy's password. */
static int describe_failure(const struct attempt *attempt, CURLcode code, struct error *error)
{
    const struct s3_settings *settings = &attempt->http->settings;
    const char *way = settings->proxy.length ? ", with a proxy set" : "";
    if (is_final(code))
        return FAIL_HINT(
            error, -EINVAL,
            "check AWS_ENDPOINT_URL; AWS_CA_BUNDLE names a private CA's certificate file",
            "cannot use %s%s: %s", settings->host.data, way, curl_easy_strerror(code));
    return FAIL_HINT(
        error, -EHOSTUNREACH, "the data transferred so far is kept: repeat the command to resume",
        "gave up on %s%s after %ld attempt%s: %s", settings->host.data, way, settings->attempts,
        settings->attempts == 1 ? "" : "s",
        code ? curl_easy_strerror(code) : phrase("status %ld", attempt->exchange->status).text);
}

/* Exponential backoff, with jitter so that many clients do not retry at once. */
static int retry(struct attempt *attempt, struct error *error)
{
    uint64_t pause = FIRST_PAUSE;
    for (long made = 1;; made++, pause = min_u64(2 * pause, LONGEST_PAUSE)) {
        TRY(set_headers(attempt));
        CURLcode code = perform(attempt);
        if (attempt->failure || (code == CURLE_OK && !is_transient(attempt->exchange)))
            return attempt->failure;
        if (is_final(code) || attempt->exchange->once || made == attempt->http->settings.attempts)
            return describe_failure(attempt, code, error);
        TRY(remote_pause(attempt->http->remote, (int64_t)(pause / 2 + random_u64() % (pause / 2))));
    }
}

int http_exchange(struct http *http, struct exchange *exchange, struct error *error)
{
    const struct buf *body = exchange->upload ?: &(struct buf){0};
    struct attempt attempt = {.http = http,
                              .exchange = exchange,
                              .request = {.url = exchange->url, .is_upload = exchange->upload}};
    TRY(signature_digest(buf_text(body), body->length, &attempt.request.body));
    if (!(attempt.handle = take_handle(http)))
        return -ENOMEM;
    int r = set_connection(attempt.handle, &http->settings) ?: set_request(&attempt);
    r = r ?: retry(&attempt, error);
    return_handle(http, attempt.handle);
    curl_slist_free_all(attempt.headers);
    return r;
}
