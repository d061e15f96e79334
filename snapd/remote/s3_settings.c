#include "snapd/remote/s3_settings.h"

#include "snapd/core/hostpath.h"

#include <arpa/inet.h>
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
    struct aws_credentials *key = &settings->credentials;
    struct buf *const all[] = {&settings->bucket,    &settings->bucket_url, &settings->hosted_url,
                               &settings->host,      &settings->prefix,     &settings->region,
                               &key->key_id,         &key->secret,          &key->token,
                               &settings->ca_bundle, &settings->proxy,      &settings->no_proxy};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i]->data)
            explicit_bzero(all[i]->data, all[i]->length);
        buf_free(all[i]);
    }
}

enum addressing {
    ADDRESSING_AUTO,
    ADDRESSING_PATH,
    ADDRESSING_VIRTUAL
};

struct sources {
    const struct caller *caller;
    struct aws_profile profile;
    struct phrase last; /* where the last setting came from, for messages */
};

static void sources_release(struct sources *sources)
{
    aws_profile_release(&sources->profile);
}

/* These three leave a setting that was already found. */
static int read_variables(struct sources *sources, const char *const *names, struct buf *out)
{
    for (; *names && !out->length; names++) {
        sources->last = phrase("%s", *names);
        TRY(aws_variable(sources->caller, STRING_LIST(*names), out));
    }
    return 0;
}

static int take_value(struct sources *sources, const char *key, const char *value, struct buf *out)
{
    if (out->length || !value)
        return 0;
    sources->last = phrase("%s in profile %s", key, sources->profile.name.data);
    return aws_value(value, sources->last.text, out, sources->caller->error);
}

static int read_key(struct sources *sources, const char *key, struct buf *out)
{
    return take_value(sources, key, aws_profile_get(&sources->profile, key), out);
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

static bool has_numeric_host(CURLU *url)
{
    char *host = NULL;
    bool is_numeric = curl_url_get(url, CURLUPART_HOST, &host, 0) != CURLUE_OK || *host == '[' ||
                      inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
    curl_free(host);
    return is_numeric;
}

static int use_endpoint(const struct sources *sources, struct buf *endpoint,
                        enum addressing addressing, struct s3_settings *out)
{
    while (endpoint->length && endpoint->data[endpoint->length - 1] == '/')
        buf_resize(endpoint, endpoint->length - 1);
    const char *text = endpoint->data, *bucket = out->bucket.data;
    AUTO(curl_url_cleanupp) CURLU *url = curl_url();
    if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) || !url ||
        curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK || has_user(url) ||
        strpbrk(text, "?#"))
        return FAIL_HINT(sources->caller->error, -EINVAL,
                         "write it like https://HOST or http://HOST:PORT",
                         "%s is not the URL of a server", sources->last.text);
    TRY(buf_printf(&out->host, "%s", text));
    if (addressing != ADDRESSING_PATH && !bucket[strspn(bucket, HOST_CHARACTERS ".")] &&
        !has_numeric_host(url)) {
        const char *host = strstr(text, "://") + strlen("://");
        TRY(buf_printf(addressing == ADDRESSING_VIRTUAL ? &out->bucket_url : &out->hosted_url,
                       "%.*s%s.%s", (int)(host - text), text, bucket, host));
    }
    return out->bucket_url.length ? 0 : buf_printf(&out->bucket_url, "%s/%s", text, bucket);
}

/* A name with a dot would not match Amazon's certificate. */
static int use_amazon(enum addressing addressing, struct s3_settings *out)
{
    const char *region = out->region.data, *bucket = out->bucket.data;
    bool is_label = addressing != ADDRESSING_PATH && !bucket[strspn(bucket, HOST_CHARACTERS)];
    TRY(buf_printf(&out->host, "https://%s%ss3.%s.amazonaws.com%s", is_label ? bucket : "",
                   is_label ? "." : "", region, starts_with(region, "cn-") ? ".cn" : ""));
    return buf_printf(&out->bucket_url, "%s%s%s", out->host.data, is_label ? "" : "/",
                      is_label ? "" : bucket);
}

static int read_region(struct sources *sources, struct buf *out)
{
    TRY(read_variables(sources, STRING_LIST("AWS_REGION", "AWS_DEFAULT_REGION"), out));
    TRY(read_key(sources, "region", out));
    TRY(out->length ? 0 : buf_printf(out, "us-east-1"));
    return strspn(out->data, BUCKET_CHARACTERS) != out->length || strchr(out->data, '.')
               ? FAIL_HINT(sources->caller->error, -EINVAL, "write it like eu-west-1",
                           "%s is not the name of a region", sources->last.text)
               : 0;
}

/* Returns an enum addressing. */
static int read_addressing(struct sources *sources)
{
    static const char *const names[] = {
        [ADDRESSING_AUTO] = "auto", [ADDRESSING_PATH] = "path", [ADDRESSING_VIRTUAL] = "virtual"};
    AUTO_BUF struct buf name = {0};
    TRY(read_key(sources, "s3.addressing_style", &name));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!name.length || strcasecmp(name.data, names[i]) == 0)
            return (int)i;
    return FAIL(sources->caller->error, -EINVAL, "%s must be auto, path or virtual",
                sources->last.text);
}

static int read_endpoint(struct sources *sources, struct buf *out)
{
    AUTO_BUF struct buf ignored = {0};
    TRY(read_variables(sources, STRING_LIST("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"), &ignored));
    TRY(read_key(sources, "ignore_configured_endpoint_urls", &ignored));
    if (strcasecmp(buf_text(&ignored), "true") == 0)
        return 0;
    TRY(read_variables(sources, STRING_LIST("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), out));
    TRY(take_value(sources, "the endpoint_url of the services",
                   aws_section_get(&sources->profile.services, "s3.endpoint_url"), out));
    return read_key(sources, "s3.endpoint_url", out) ?: read_key(sources, "endpoint_url", out);
}

static int read_authorities(struct sources *sources, struct buf *out)
{
    AUTO_BUF struct buf named = {0}, path = {0};
    TRY(read_variables(sources, STRING_LIST("AWS_CA_BUNDLE"), &named));
    TRY(read_key(sources, "ca_bundle", &named));
    TRY(read_variables(sources, STRING_LIST("SSL_CERT_FILE"), &named));
    TRY(named.length ? host_path_expand(sources->caller, named.data, &path) : 0);
    if (path.length && *path.data != '/' && sources->caller->directory)
        TRY(buf_printf(out, "%s/", sources->caller->directory));
    return buf_printf(out, "%s", buf_text(&path));
}

static int read_server(struct sources *sources, struct s3_settings *out)
{
    AUTO_BUF struct buf endpoint = {0};
    TRY(read_region(sources, &out->region));
    enum addressing addressing = TRY(read_addressing(sources));
    TRY(read_endpoint(sources, &endpoint));
    TRY(endpoint.length ? use_endpoint(sources, &endpoint, addressing, out)
                        : use_amazon(addressing, out));
    TRY(read_authorities(sources, &out->ca_bundle));
    TRY(read_variables(sources, STRING_LIST("no_proxy", "NO_PROXY"), &out->no_proxy));
    return read_variables(sources,
                          strncasecmp(out->host.data, "https", 5) == 0
                              ? STRING_LIST("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY")
                              : STRING_LIST("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
                          &out->proxy);
}

static int read_attempts(struct sources *sources, long *out)
{
    AUTO_BUF struct buf text = {0};
    TRY(read_variables(sources, STRING_LIST("AWS_MAX_ATTEMPTS"), &text));
    TRY(read_key(sources, "max_attempts", &text));
    char *end = "";
    *out = text.length ? strtol(text.data, &end, 10) : DEFAULT_ATTEMPTS;
    return *end || *out < 1 || *out > MAX_ATTEMPTS
               ? FAIL(sources->caller->error, -EINVAL, "%s must be from 1 to %d",
                      sources->last.text, MAX_ATTEMPTS)
               : 0;
}

int s3_settings_read(struct remote *remote, const char *location, const struct caller *caller,
                     struct s3_settings *out)
{
    AUTO(sources_release) struct sources sources = {.caller = caller};
    TRY(split_location(location, &out->bucket, &out->prefix, caller->error));
    TRY(aws_profile_read(caller, &sources.profile));
    TRY(read_server(&sources, out) ?: read_attempts(&sources, &out->attempts));
    return aws_credentials_read(remote, caller, &sources.profile, &out->credentials);
}
