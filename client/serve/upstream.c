#include "client/serve/upstream.h"

#include "client/serve/encoding.h"

#include <ctype.h>

enum {
    HEAD_BYTES_MAX = 32 * 1024, /* it must fit the buffer of the client's connection */
    STATUS_SWITCHING = 101,
};

void upstream_discard(struct upstream *upstream)
{
    strings_free(&upstream->headers);
}

bool header_is_of_connection(const char *name)
{
    for (const char *const *each = STRING_LIST("Connection", "Keep-Alive", "Proxy-Connection", "TE",
                                               "Trailer", "Transfer-Encoding", "Expect");
         *each; each++)
        if (strcasecmp(name, *each) == 0)
            return true;
    return false;
}

static char *trim(char *text)
{
    for (char *end = strchr(text, '\0'); end > text && strchr(" \t\r", end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t");
}

static int take_header(struct upstream *upstream, char *line)
{
    char *name = strsep(&line, ":"), *value = line ? trim(line) : NULL;
    int64_t length;
    if (!value || !*name || strpbrk(name, " \t\r") || strchr(value, '\r'))
        return -EPROTO;
    if (strcasecmp(name, "Transfer-Encoding") == 0)
        upstream->is_chunked = strcasestr(value, "chunked");
    if (header_is_of_connection(name))
        return 0;
    if (strcasecmp(name, "Content-Length") != 0)
        return strings_add(&upstream->headers, name) ?: strings_add(&upstream->headers, value);
    if (number_read(value, INT64_MAX, &length) < 0)
        return -EPROTO;
    upstream->length = (uint64_t)length;
    return 0;
}

static int parse_head(struct upstream *upstream, char *text)
{
    char *line = strsep(&text, "\n");
    upstream_discard(upstream);
    *upstream = (struct upstream){.length = UNTIL_CLOSED};
    unsigned long status =
        starts_with(line, "HTTP/1.") ? strtoul(strchrnul(line, ' '), NULL, 10) : 0;
    if (status < 100 || status > 999)
        return -EPROTO;
    upstream->status = (unsigned)status;
    while ((line = strsep(&text, "\n")))
        TRY(*trim(line) ? take_header(upstream, line) : 0);
    upstream->length = upstream->is_chunked ? UNTIL_CLOSED : upstream->length;
    upstream->left = upstream->is_chunked ? 0 : upstream->length;
    return 0;
}

/* Its length with the empty line, or 0. Small servers end their lines with a line feed alone. */
static size_t head_length(const struct buf *bytes)
{
    for (size_t i = 1; i < bytes->length && i < HEAD_BYTES_MAX; i++) {
        const char *at = bytes->data + i;
        if (*at == '\n' && (at[-1] == '\n' || (i > 1 && at[-1] == '\r' && at[-2] == '\n')))
            return i + 1;
    }
    return 0;
}

int upstream_take_head(struct upstream *upstream, struct buf *bytes)
{
    do {
        size_t length = head_length(bytes);
        if (!length)
            return bytes->length < HEAD_BYTES_MAX ? 0 : -EPROTO;
        AUTO_FREE char *text = strndup(bytes->data, length);
        TRY(!text ? -ENOMEM : strlen(text) < length ? -EPROTO : parse_head(upstream, text));
        buf_remove(bytes, 0, length);
    } while (upstream->status < 200 && upstream->status != STATUS_SWITCHING);
    return 1;
}

/* Reads the line with a chunk's size, or the empty one before it. Returns its length, or 0. */
static int take_size(struct upstream *upstream, const char *line, size_t available)
{
    const char *end = memchr(line, '\n', available < HEAD_BYTES_MAX ? available : HEAD_BYTES_MAX);
    if (!end)
        return available < HEAD_BYTES_MAX ? 0 : -EPROTO;
    if (*line != '\r' && *line != '\n') {
        upstream->left = strtoull(line, NULL, 16);
        upstream->ended = !upstream->left;
        TRY(isxdigit((unsigned char)*line) && upstream->left != UNTIL_CLOSED ? 0 : -EPROTO);
    }
    return (int)(end + 1 - line);
}

int upstream_take_body(struct upstream *upstream, struct buf *bytes, struct buf *out)
{
    size_t used = 0;
    while (used < bytes->length && !upstream->ended && (upstream->left || upstream->is_chunked)) {
        size_t length = bytes->length - used;
        if (upstream->left) {
            length = length < upstream->left ? length : upstream->left;
            TRY(buf_add(out, bytes->data + used, length));
            upstream->left -= upstream->left == UNTIL_CLOSED ? 0 : length;
        } else if (!(length = (size_t)TRY(take_size(upstream, bytes->data + used, length)))) {
            break;
        }
        used += length;
    }
    upstream->ended |= !upstream->left && !upstream->is_chunked;
    buf_remove(bytes, 0, used);
    return 0;
}
