#include "fs/text/text.h"

#include "fs/base/io.h"
#include "fs/tree/file.h"

#include <stdarg.h>
#include <stdio.h>

struct text text_of_file(const struct tree *tree, const struct inode *inode)
{
    bool has_bytes = S_ISREG(inode->mode) || S_ISLNK(inode->mode);
    return (struct text){.size = has_bytes ? inode->size : 0, .tree = tree, .id = inode->id};
}

struct text text_of_descriptor(int fd, uint64_t size)
{
    return (struct text){.size = size, .fd = fd};
}

void text_release(struct text *text)
{
    for (size_t i = 0; i < TEXT_SLOTS; i++)
        free(text->slots[i].bytes);
    *text = (struct text){0};
}

static int load(const struct text *text, struct text_slot *slot, struct span block)
{
    slot->end = 0;
    slot->bytes = slot->bytes ?: malloc(min_u64(text->size, TEXT_BLOCK));
    if (!slot->bytes)
        return -ENOMEM;
    size_t length = span_length(block);
    ssize_t n = text->tree ? file_read(text->tree, text->id, block.start, slot->bytes, length)
                           : pread_full(text->fd, slot->bytes, length, block.start);
    TRY(n);
    slot->end = block.end;
    return (size_t)n == length ? 0 : -EIO;
}

/* Gives the bytes of the block that holds `at`, and where it lies. */
static const char *block_around(struct text *text, uint64_t at, struct span *block)
{
    static char zeroes[TEXT_BLOCK];
    block->start = at - at % TEXT_BLOCK;
    block->end = min_u64(block->start + TEXT_BLOCK, text->size);
    struct text_slot *slot = &text->slots[at / TEXT_BLOCK % TEXT_SLOTS];
    if (slot->end != block->end && !text->failure)
        text->failure = load(text, slot, *block);
    return text->failure ? zeroes : slot->bytes;
}

const char *text_peek(struct text *text, struct span span, size_t *length)
{
    struct span block;
    const char *bytes = block_around(text, span.start, &block);
    *length = min_u64(span.end, block.end) - span.start;
    return bytes + (span.start - block.start);
}

int text_byte(struct text *text, uint64_t at)
{
    size_t length;
    return at < text->size ? (unsigned char)*text_peek(text, (struct span){at, at + 1}, &length)
                           : -1;
}

size_t text_string(struct text *text, struct span span, char *out, size_t capacity)
{
    size_t total = min_u64(span_length(span), capacity - 1);
    for (size_t done = 0, length; done < total; done += length) {
        const char *bytes =
            text_peek(text, (struct span){span.start + done, span.start + total}, &length);
        memcpy(out + done, bytes, length);
    }
    out[total] = '\0';
    return total;
}

struct span text_line(struct text *text, uint64_t start)
{
    size_t length;
    for (uint64_t at = start; at < text->size; at += length) {
        const char *bytes = text_peek(text, (struct span){at, text->size}, &length);
        const char *newline = memchr(bytes, '\n', length);
        if (newline)
            return (struct span){start, at + (uint64_t)(newline - bytes) + 1};
    }
    return (struct span){start, text->size};
}

struct span text_line_before(struct text *text, uint64_t end)
{
    struct span block;
    for (uint64_t at = end - 1; at > 0; at = block.start) {
        const char *bytes = block_around(text, at - 1, &block);
        const char *newline = memrchr(bytes, '\n', at - block.start);
        if (newline)
            return (struct span){block.start + (uint64_t)(newline - bytes) + 1, end};
    }
    return (struct span){0, end};
}

uint64_t text_skip_lines(struct text *text, uint64_t start, uint64_t count)
{
    for (; count > 0 && start < text->size; count--)
        start = text_line(text, start).end;
    return start;
}

uint64_t text_count_lines(struct text *text, struct span span)
{
    uint64_t count = span_length(span) && text_byte(text, span.end - 1) != '\n';
    for (size_t length; span.start < span.end; span.start += length) {
        const char *bytes = text_peek(text, span, &length);
        for (size_t i = 0; i < length; i++)
            count += bytes[i] == '\n';
    }
    return count;
}

bool text_equal(struct text *a, struct span a_span, struct text *b, struct span b_span)
{
    if (span_length(a_span) != span_length(b_span))
        return false;
    while (a_span.start < a_span.end) {
        size_t a_length, b_length;
        const char *a_bytes = text_peek(a, a_span, &a_length);
        const char *b_bytes = text_peek(b, b_span, &b_length);
        size_t length = min_u64(a_length, b_length);
        if (memcmp(a_bytes, b_bytes, length) != 0)
            return false;
        a_span.start += length;
        b_span.start += length;
    }
    return true;
}

bool text_is_binary(struct text *text)
{
    if (!text->size)
        return false;
    size_t length;
    const char *bytes = text_peek(text, text_whole(text), &length);
    return memchr(bytes, '\0', min_u64(length, BINARY_PROBE));
}

static int add_to_buf(void *buf, const char *bytes, size_t length)
{
    return buf_add(buf, bytes, length);
}

struct sink sink_of_buf(struct buf *buf)
{
    return (struct sink){add_to_buf, buf};
}

int sink_printf(struct sink sink, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;
    int r = sink_put(sink, text, (size_t)length);
    free(text);
    return r;
}

int text_copy(struct text *text, struct span span, struct sink sink)
{
    for (size_t length; span.start < span.end; span.start += length) {
        const char *bytes = text_peek(text, span, &length);
        TRY(text->failure ?: sink_put(sink, bytes, length));
    }
    return text->failure;
}
