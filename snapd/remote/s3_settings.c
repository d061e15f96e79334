#include "snapd/remote/s3_settings.h"

#include "snapd/sandbox/environment.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define BUCKET_CHARACTERS HOST_CHARACTERS "._ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    DEFAULT_ATTEMPTS = 8, /* with their pauses, some ten seconds */
    MAX_ATTEMPTS = 100,
    PREFIX_MAX = 800, /* a key has up to 1,024 bytes */
};

DEFINE_CLEANUP(CURLU, curl_url_cleanup)

void s3_settings_release(struct s3_settings *settings)
{
    struct buf *const all[] = {&settings->bucket_url, &settings->host,      &settings->prefix,
                               &settings->region,     &settings->key_id,    &settings->secret,
                               &settings->token,      &settings->ca_bundle, &settings->proxy,
                               &settings->no_proxy};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i]->data)
            explicit_bzero(all[i]->data, all[i]->length);
        buf_free(all[i]);
    }
}

/* Takes the first variable that is not blank, trimmed. Values go into headers, and no message. */
static int read_variable(const struct caller *caller, const char *const *names, struct buf *out)
{
    for (; *names && out->length == 0; names++) {
        const char *value = environment_get(caller->environment, *names) ?: "";
        while (isspace((unsigned char)*value))
            value++;
        size_t length = strlen(value);
        while (length && isspace((unsigned char)value[length - 1]))
            length--;
        for (size_t i = 0; i < length; i++)
            if (iscntrl((unsigned char)value[i]))
                return FAIL(caller->error, -EINVAL, "%s holds a control character", *names);
        TRY(buf_add(out, value, length));
    }
    return 0;
}

static int split_location(const char *location, struct buf *bucket, struct buf *prefix,
                          struct error *error)
{
    size_t length = strcspn(location, "/");
    if (strspn(location, BUCKET_CHARACTERS) != length || !isalnum((unsigned char)*location))
        return FAIL_HINT(error, -EINVAL,
                         "write s3://BUCKET/PREFIX, and put the server's URL in AWS_ENDPOINT_URL",
                         "the remote names no valid bucket");
    TRY(buf_add(bucket, location, length));
    for (const char *at = location + length; *(at += strspn(at, "/")); at += length) {
        length = strcspn(at, "/");
        if (length <= 2 && strspn(at, ".") == length)
            return FAIL(error, -EINVAL, "a prefix cannot hold . or ..");
        TRY(buf_printf(prefix, "%.*s/", (int)length, at));
    }
    return prefix->length > PREFIX_MAX
               ? FAIL(error, -EINVAL, "a prefix has up to %d bytes", PREFIX_MAX)
               : 0;
}

static bool has_user(CURLU *url)
{
    char *user = NULL;
    bool found = curl_url_get(url, CURLUPART_USER, &user, 0) == CURLUE_OK;
    curl_free(user);
    return found;
}

static int use_endpoint(struct buf *endpoint, const char *bucket, struct s3_settings *out,
                        struct error *error)
{
    while (endpoint->length && endpoint->data[endpoint->length - 1] == '/')
        buf_resize(endpoint, endpoint->length - 1);
    AUTO(curl_url_cleanupp) CURLU *url = curl_url();
    if ((strncasecmp(endpoint->data, "http://", 7) != 0 &&
         strncasecmp(endpoint->data, "https://", 8) != 0) ||
        !url || curl_url_set(url, CURLUPART_URL, endpoint->data, 0) != CURLUE_OK || has_user(url) ||
        strpbrk(endpoint->data, "?#"))
        return FAIL_HINT(error, -EINVAL, "write it like https://HOST or http://HOST:PORT",
                         "AWS_ENDPOINT_URL is not the URL of a server");
    return buf_printf(&out->host, "%s", endpoint->data)
               ?: buf_printf(&out->bucket_url, "%s/%s", endpoint->data, bucket);
}

/* A name with a dot would not match Amazon's certificate. */
static int use_amazon(const char *bucket, struct s3_settings *out)
{
    const char *region = out->region.data;
    bool is_label = !bucket[strspn(bucket, HOST_CHARACTERS)];
    TRY(buf_printf(&out->host, "https://%s%ss3.%s.amazonaws.com%s", is_label ? bucket : "",
                   is_label ? "." : "", region, strncmp(region, "cn-", 3) == 0 ? ".cn" : ""));
    return buf_printf(&out->bucket_url, "%s%s%s", out->host.data, is_label ? "" : "/",
                      is_label ? "" : bucket);
}

static int read_authorities(const struct caller *caller, struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    TRY(read_variable(caller, STRING_LIST("AWS_CA_BUNDLE", "SSL_CERT_FILE"), &path));
    if (path.length && *path.data != '/' && caller->directory)
        TRY(buf_printf(out, "%s/", caller->directory));
    return buf_printf(out, "%s", buf_text(&path));
}

static int read_server(const struct caller *caller, const char *bucket, struct s3_settings *out)
{
    AUTO_BUF struct buf endpoint = {0};
    TRY(read_variable(caller, STRING_LIST("AWS_REGION", "AWS_DEFAULT_REGION"), &out->region));
    TRY(out->region.length ? 0 : buf_printf(&out->region, "us-east-1"));
    if (strspn(out->region.data, BUCKET_CHARACTERS) != out->region.length ||
        strchr(out->region.data, '.'))
        return FAIL_HINT(caller->error, -EINVAL, "write it like eu-west-1",
                         "AWS_REGION is not the name of a region");
    TRY(read_variable(caller, STRING_LIST("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), &endpoint));
    TRY(endpoint.length ? use_endpoint(&endpoint, bucket, out, caller->error)
                        : use_amazon(bucket, out));
    TRY(read_authorities(caller, &out->ca_bundle));
    TRY(read_variable(caller, STRING_LIST("no_proxy", "NO_PROXY"), &out->no_proxy));
    return read_variable(caller,
                         strncasecmp(out->host.data, "https", 5) == 0
                             ? STRING_LIST("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
                             : STRING_LIST("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
                         &out->proxy);
}

static int read_credentials(const struct caller *caller, struct s3_settings *out)
{
    TRY(read_variable(caller, STRING_LIST("AWS_ACCESS_KEY_ID"), &out->key_id));
    TRY(read_variable(caller, STRING_LIST("AWS_SECRET_ACCESS_KEY"), &out->secret));
    TRY(read_variable(caller, STRING_LIST("AWS_SESSION_TOKEN"), &out->token));
    return !out->key_id.length == !out->secret.length
               ? 0
               : FAIL_HINT(caller->error, -EINVAL, "set both, or neither for a public bucket",
                           "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
}

static int read_attempts(const struct caller *caller, long *out)
{
    AUTO_BUF struct buf text = {0};
    TRY(read_variable(caller, STRING_LIST("AWS_MAX_ATTEMPTS"), &text));
    char *end = "";
    *out = text.length ? strtol(text.data, &end, 10) : DEFAULT_ATTEMPTS;
    return *end || *out < 1 || *out > MAX_ATTEMPTS
               ? FAIL(caller->error, -EINVAL, "AWS_MAX_ATTEMPTS must be from 1 to %d", MAX_ATTEMPTS)
               : 0;
}

int s3_settings_read(const char *location, const struct caller *caller, struct s3_settings *out)
{
    AUTO_BUF struct buf bucket = {0};
    TRY(split_location(location, &bucket, &out->prefix, caller->error));
    TRY(read_server(caller, buf_text(&bucket), out));
    return read_credentials(caller, out) ?: read_attempts(caller, &out->attempts);
}
