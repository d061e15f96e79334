#include "client/serve/access.h"

#include "client/serve/encoding.h"
#include "fs/base/hex.h"
#include "fs/base/io.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <sys/random.h>
#include <sys/stat.h>

#define KEY_FILE "key"
#define KEY_PREFIX "e2b_"

enum {
    KEY_BYTES = 20,
    TOKEN_BYTES = 16
};

static int make_key(void)
{
    unsigned char secret[KEY_BYTES];
    char digits[2 * KEY_BYTES + 1];
    if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
        return last_error();
    hex_write(secret, sizeof(secret), digits);
    struct phrase line = phrase(KEY_PREFIX "%s\n", digits);
    return replace_file(settings.directory, KEY_FILE, line.text, strlen(line.text));
}

int access_load_key(struct error *error)
{
    AUTO_BUF struct buf text = {0};
    int r = read_file(settings.directory, KEY_FILE, &text);
    if (r == -ENOENT)
        r = make_key() ?: read_file(settings.directory, KEY_FILE, &text);
    if (r < 0 || fchmodat(settings.directory, KEY_FILE, 0600, 0) < 0)
        return FAIL_ERRNO(error, r ?: last_error(), "cannot store the API key");
    const char *key = strstr(buf_text(&text), KEY_PREFIX);
    size_t digits = key ? strspn(key + strlen(KEY_PREFIX), "0123456789abcdef") : 0;
    if (digits < (size_t)2 * TOKEN_BYTES)
        return FAIL_HINT(error, -EINVAL, "remove the file to generate a new key",
                         "serve/" KEY_FILE " in the store does not contain an API key");
    settings.key = phrase("%.*s", (int)(strlen(KEY_PREFIX) + digits), key);
    return 0;
}

/* Without a hash there would be no secret, so that ends the program. */
static struct phrase derive(const char *purpose, const char *id)
{
    struct phrase subject = phrase("%s %s", purpose, id), token;
    unsigned char hash[SHA256_DIGEST_LENGTH];
    if (!HMAC(EVP_sha256(), settings.key.text, (int)strlen(settings.key.text),
              (const unsigned char *)subject.text, strlen(subject.text), hash, NULL))
        abort();
    hex_write(hash, TOKEN_BYTES, token.text);
    return token;
}

struct phrase access_token(const char *id)
{
    return derive("access", id);
}

struct phrase access_traffic_token(const char *id)
{
    return derive("traffic", id);
}

struct phrase access_domain(const char *id)
{
    return settings.is_loopback ? phrase("%s.localhost:%u", derive("ports", id).text, settings.port)
                                : phrase("%s:%u", settings.host.text, settings.port);
}

bool access_equal(const char *given, const char *secret)
{
    return given && strlen(given) == strlen(secret) &&
           CRYPTO_memcmp(given, secret, strlen(secret)) == 0;
}

/* No name server can make one of these mean another machine, nor this one mean its own. */
static bool names_loopback(const char *name)
{
    struct in_addr address;
    return strcasecmp((strrchr(name, '.') ?: name - 1) + 1, "localhost") == 0 ||
           strcmp(name, "[::1]") == 0 ||
           (inet_pton(AF_INET, name, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

void host_read(const char *text, struct host *out)
{
    struct phrase name = phrase("%s", text);
    char *colon = strrchr(name.text, ':');
    bool is_whole = strlen(name.text) == strlen(text);
    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';
    *out = (struct host){.is_loopback = is_whole && names_loopback(name.text)};
    size_t digits = strspn(text, "0123456789"), label = strcspn(text, ".");
    int64_t port;
    if (!starts_with(text + digits, "-sbx") || !text[label] ||
        number_read(phrase("%.*s", (int)digits, text).text, UINT16_MAX, &port) < 0)
        return;
    out->port = (unsigned)port;
    out->id = phrase("%.*s", (int)(label - digits - 1), text + digits + 1);
    out->domain = text + label + 1;
}

bool access_is_signed(const struct request *request, const char *id)
{
    const char *expiry = http_query(request, "signature_expiration");
    AUTO_BUF struct buf subject = {0}, signature = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH];
    if (buf_printf(&subject, "%s:%s:%s:%s%s%s", http_query(request, "path") ?: "",
                   strcmp(request->method, "POST") == 0 ? "write" : "read",
                   http_query(request, "username") ?: "", access_token(id).text, expiry ? ":" : "",
                   expiry ?: "") < 0 ||
        !SHA256((unsigned char *)subject.data, subject.length, hash) ||
        buf_printf(&signature, "v1_") < 0 || base64_add(&signature, hash, sizeof(hash)) < 0)
        return false;
    buf_resize(&signature, strcspn(signature.data, "="));
    return access_equal(http_query(request, "signature"), signature.data);
}
