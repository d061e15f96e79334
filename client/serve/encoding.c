#include "client/serve/encoding.h"

#include "fs/base/clock.h"

#include <limits.h>
#include <microhttpd.h>
#include <openssl/evp.h>

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"

int base64_add(struct buf *out, const void *bytes, size_t length)
{
    TRY(length < INT_MAX / 2 ? buf_reserve(out, (length + 2) / 3 * 4) : -EFBIG);
    int added = EVP_EncodeBlock((unsigned char *)out->data + out->length, bytes, (int)length);
    buf_resize(out, out->length + (size_t)added);
    return 0;
}

int base64_read(const char *text, struct buf *out)
{
    size_t digits = strspn(text, BASE64_DIGITS);
    if (text[digits + strspn(text + digits, "=")] || digits % 4 == 1 || digits > INT_MAX / 2)
        return -EINVAL;
    AUTO_BUF struct buf whole = {0};
    TRY(buf_add(&whole, text, digits) ?: buf_add(&whole, "AAA", -digits % 4));
    for (char *at = whole.data; digits && (at = strpbrk(at, "-_"));)
        *at = *at == '-' ? '+' : '/';
    TRY(buf_reserve(out, whole.length + 1));
    if (EVP_DecodeBlock((unsigned char *)out->data + out->length,
                        (const unsigned char *)buf_text(&whole), (int)whole.length) < 0)
        return -EINVAL;
    buf_resize(out, out->length + digits * 3 / 4);
    return 0;
}

static char *unescape_twice(char *text)
{
    for (char *at = text; (at = strchr(at, '+'));)
        *at = ' ';
    MHD_http_unescape(text);
    MHD_http_unescape(text);
    return text;
}

int filter_read(const char *text, json_t *out)
{
    AUTO_FREE char *copy = strdup(text);
    TRY(copy ? 0 : -ENOMEM);
    for (char *rest = *copy ? copy : NULL, *value; (value = strsep(&rest, "&"));) {
        char *name = strsep(&value, "=");
        if (!value ||
            json_object_set_new(out, unescape_twice(name), json_string(unescape_twice(value))) < 0)
            return -EINVAL;
    }
    return 0;
}

int filename_read(const char *text, struct buf *out)
{
    while (*text) {
        bool is_escape =
            starts_with(text, "%22") || starts_with(text, "%0D") || starts_with(text, "%0A");
        char letter = (char)(is_escape ? strtol((char[]){text[1], text[2], 0}, NULL, 16) : *text);
        TRY(buf_add(out, &letter, 1));
        text += is_escape ? 3 : starts_with(text, "\\\\") ? 2 : 1;
    }
    return 0;
}

int time_read(const char *text, int64_t *out)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    int64_t fraction = 0, unit = SECOND;
    if (rest && *rest == '.')
        for (rest++; *rest >= '0' && *rest <= '9'; rest++)
            fraction += (*rest - '0') * (unit /= 10);
    rest = rest && *rest ? strptime(rest, "%z", &zone) : rest;
    if (!rest || *rest)
        return -EINVAL;
    int64_t seconds = timegm(&parts) - zone.tm_gmtoff;
    *out = seconds < 0                     ? 0
           : seconds >= INT64_MAX / SECOND ? INT64_MAX
                                           : seconds * SECOND + fraction;
    return 0;
}

int number_read(const char *text, int64_t most, int64_t *out)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value > most)
        return -EINVAL;
    *out = value;
    return 0;
}

int envelope_add(struct buf *out, uint8_t flags, json_t *message)
{
    AUTO_JSON json_t *owned = message;
    AUTO_BUF struct buf text = {0};
    TRY(owned ? json_encode(owned, &text) : -ENOMEM);
    uint32_t length = htobe32((uint32_t)text.length);
    TRY(buf_reserve(out, ENVELOPE_HEADER + text.length));
    return buf_add(out, &flags, 1)
               ?: buf_add(out, &length, sizeof(length)) ?: buf_add(out, text.data, text.length);
}

int envelope_take(struct buf *bytes, json_t **out)
{
    uint32_t length;
    if (bytes->length < ENVELOPE_HEADER)
        return 0;
    memcpy(&length, bytes->data + 1, sizeof(length));
    length = be32toh(length);
    if (length > bytes->length - ENVELOPE_HEADER)
        return 0;
    if (*bytes->data || !(*out = json_loadb(bytes->data + ENVELOPE_HEADER, length, 0, NULL)))
        return -EINVAL;
    buf_remove(bytes, 0, ENVELOPE_HEADER + (size_t)length);
    return 1;
}

int record_take(struct buf *bytes, json_t **out)
{
    const char *end = bytes->length ? memmem(bytes->data, bytes->length, "\0", 2) : NULL;
    AUTO_JSON json_t *record = end ? json_object() : NULL;
    if (!end)
        return 0;
    for (const char *field = bytes->data; field <= end; field += strlen(field) + 1) {
        AUTO_BUF struct buf text = {0};
        TRY(utf8_add_lossy(field, strlen(field), &text));
        char *value = text.data, *name = strsep(&value, "=");
        TRY(value ? json_put(record, name, json_string(value)) : -EINVAL);
    }
    buf_remove(bytes, 0, (size_t)(end - bytes->data) + 2);
    *out = STEAL(record);
    return 1;
}
