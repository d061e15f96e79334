#include "snapd/remote/signature.h"

#include "fs/base/clock.h"
#include "snapd/remote/pack.h"

#include <curl/curl.h>
#include <openssl/hmac.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

enum {
    DATE_LENGTH = 8 /* at the start of a time */
};

/* The parts of a URL, as libcurl sends them. The port and the query may be NULL. */
struct target {
    char *host, *port, *path, *query;
};

static void target_release(struct target *target)
{
    curl_free(target->host);
    curl_free(target->port);
    curl_free(target->path);
    curl_free(target->query);
}

static int target_parse(const char *text, struct target *out)
{
    CURLU *url = curl_url();
    if (url && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK) {
        curl_url_get(url, CURLUPART_HOST, &out->host, CURLU_PUNYCODE);
        curl_url_get(url, CURLUPART_PORT, &out->port, CURLU_NO_DEFAULT_PORT);
        curl_url_get(url, CURLUPART_PATH, &out->path, 0);
        curl_url_get(url, CURLUPART_QUERY, &out->query, 0);
    }
    curl_url_cleanup(url);
    return out->host && out->path ? 0 : -EINVAL;
}

int signature_digest(const char *bytes, size_t length, struct hash *out)
{
    return EVP_Digest(bytes, length, out->bytes, NULL, EVP_sha256(), NULL) ? 0 : -ENOMEM;
}

/* Each part of the scope, and then the text, is signed with the previous result as the key. */
static int sign(const char *secret, const char *scope, const struct buf *text, struct hash *out)
{
    AUTO_BUF struct buf first = {0};
    TRY(buf_printf(&first, "AWS4%s", secret));
    struct hash key;
    bool good = HMAC(EVP_sha256(), first.data, (int)first.length, (const uint8_t *)scope,
                     DATE_LENGTH, key.bytes, NULL);
    explicit_bzero(first.data, first.length);
    for (const char *part = scope + DATE_LENGTH; good && *part++; part += strcspn(part, "/")) {
        good = HMAC(EVP_sha256(), key.bytes, HASH_SIZE, (const uint8_t *)part, strcspn(part, "/"),
                    out->bytes, NULL);
        key = *out;
    }
    return good && HMAC(EVP_sha256(), key.bytes, HASH_SIZE, (const uint8_t *)text->data,
                        text->length, out->bytes, NULL)
               ? 0
               : -ENOMEM;
}

/* Also gives the headers' `names`. */
static int digest_request(const struct signed_request *request, const struct target *target,
                          const struct strings *headers, struct buf *names, struct hash *out)
{
    AUTO_BUF struct buf text = {0};
    TRY(buf_printf(&text, "%s\n%s\n%s\n", request->is_upload ? "PUT" : "GET", target->path,
                   target->query ?: ""));
    ARRAY_EACH (header, headers) {
        TRY(buf_printf(&text, "%s\n", *header));
        TRY(buf_printf(names, "%s%.*s", names->length ? ";" : "", (int)strcspn(*header, ":"),
                       *header));
    }
    TRY(buf_printf(&text, "\n%s\n%s", buf_text(names), hash_text(&request->body).text));
    return signature_digest(text.data, text.length, out);
}

static int authorize(const struct s3_settings *settings, const struct signed_request *request,
                     const struct target *target, const char *now, struct strings *headers)
{
    AUTO_BUF struct buf names = {0}, scope = {0}, text = {0};
    struct hash digest, signature;
    TRY(digest_request(request, target, headers, &names, &digest));
    TRY(buf_printf(&scope, "%.*s/%s/s3/aws4_request", DATE_LENGTH, now, settings->region.data));
    TRY(buf_printf(&text, ALGORITHM "\n%s\n%s\n%s", now, scope.data, hash_text(&digest).text));
    TRY(sign(settings->credentials.secret.data, scope.data, &text, &signature));
    return strings_printf(
        headers, "authorization:" ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        settings->credentials.key_id.data, scope.data, buf_text(&names),
        hash_text(&signature).text);
}

/* The headers are added in the order of their names, in which they are signed. */
int signature_headers(const struct s3_settings *settings, const struct signed_request *request,
                      struct strings *out)
{
    AUTO(target_release) struct target target = {0};
    TRY(target_parse(request->url, &target));
    char now[sizeof("YYYYMMDDTHHMMSSZ")];
    strftime(now, sizeof(now), "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){clock_now().tv_sec}, &(struct tm){0}));
    TRY(request->is_upload ? strings_add(out, "content-type:application/octet-stream") : 0);
    TRY(strings_printf(out, "host:%s%s%s", target.host, target.port ? ":" : "", target.port ?: ""));
    TRY(strings_printf(out, "x-amz-content-sha256:%s", hash_text(&request->body).text));
    if (settings->credentials.key_id.length == 0)
        return 0;
    TRY(strings_printf(out, "x-amz-date:%s", now));
    TRY(settings->credentials.token.length
            ? strings_printf(out, "x-amz-security-token:%s", settings->credentials.token.data)
            : 0);
    return authorize(settings, request, &target, now, out);
}
