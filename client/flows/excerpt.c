#include "client/flows/excerpt.h"

#include "fs/base/bytes.h"
#include "fs/base/utf8.h"

#include <string.h>

enum {
    CHARACTER_MAX = 4
};

void excerpt_release(struct excerpt *excerpt)
{
    buf_free(&excerpt->head);
    buf_free(&excerpt->tail);
}

static size_t skip(struct excerpt *excerpt, const char *bytes, size_t length)
{
    size_t at = min_u64(excerpt->start - min_u64(excerpt->start, excerpt->size), length);
    while (excerpt->skip_lines && at < length) {
        const char *end = memchr(bytes + at, '\n', length - at);
        at = end ? (size_t)(end - bytes) + 1 : length;
        excerpt->skip_lines -= end != NULL;
        excerpt->start = excerpt->size + at;
    }
    return at;
}

int excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length)
{
    size_t skipped = skip(excerpt, bytes, length), left = length - skipped,
           kept = excerpt->limit + CHARACTER_MAX, last = min_u64(left, kept);
    excerpt->size += length;
    TRY(buf_add(&excerpt->head, bytes + skipped, min_u64(left, kept - excerpt->head.length)));
    TRY(buf_add(&excerpt->tail, bytes + length - last, last));
    if (excerpt->tail.length > kept)
        buf_remove(&excerpt->tail, 0, excerpt->tail.length - kept);
    return 0;
}

int excerpt_take(void *excerpt, int fd, const char *bytes, size_t length)
{
    (void)fd;
    return excerpt_add(excerpt, bytes, length);
}

/* Adds the JSON size of the character at `at` to `cost`, and returns its length. */
static size_t add_json_size(const struct buf *text, size_t at, size_t *cost)
{
    char first = text->data[at];
    size_t length = utf8_length(text->data + at, text->length - at);
    *cost += !length                                ? strlen(UTF8_REPLACEMENT)
             : first && strchr("\"\\\n\r\t", first) ? strlen("\\n")
             : (unsigned char)first < ' '           ? strlen("\\u0000")
                                                    : length;
    return length ?: 1;
}

static size_t truncate_head(const struct buf *text, size_t limit, uint64_t lines)
{
    size_t at = 0, line_end = 0, cost = 0;
    while (at < text->length) {
        size_t length = add_json_size(text, at, &cost);
        if (cost > limit && at)
            return line_end > at / 2 ? line_end : at;
        at += length;
        if (text->data[at - 1] == '\n') {
            line_end = at;
            if (--lines == 0)
                break;
        }
    }
    return at;
}

static size_t truncate_tail(const struct buf *text, size_t limit)
{
    size_t total = 0, dropped = 0, at = 0;
    while (at < text->length)
        at += add_json_size(text, at, &total);
    for (at = 0; total - dropped > limit;)
        at += add_json_size(text, at, &dropped);
    size_t left = text->length - at;
    const char *line_end = at == 0 ? NULL : memchr(text->data + at, '\n', left / 2);
    return line_end ? (size_t)(text->data + text->length - line_end) - 1 : left;
}

struct cut excerpt_page(const struct excerpt *excerpt, uint64_t lines)
{
    size_t head = truncate_head(&excerpt->head, excerpt->limit, lines ?: UINT64_MAX);
    return (struct cut){head, 0, excerpt->size - min_u64(excerpt->start, excerpt->size) - head};
}

struct cut excerpt_both_ends(const struct excerpt *excerpt)
{
    struct cut whole = excerpt_page(excerpt, 0);
    if (!whole.omitted)
        return whole;
    size_t head = truncate_head(&excerpt->head, excerpt->limit / 2, UINT64_MAX);
    uint64_t rest = whole.head + whole.omitted - head;
    size_t tail = min_u64(truncate_tail(&excerpt->tail, excerpt->limit / 2), rest);
    return (struct cut){head, tail, rest - tail};
}

size_t excerpt_tail(const struct excerpt *excerpt)
{
    return truncate_tail(&excerpt->tail, excerpt->limit);
}
