#include "fs/text/text.h"

#include "fs/tree/file.h"

#include <stdarg.h>
#include <stdio.h>

struct text text_of_file(const struct tree *tree, const struct inode *inode)
{
    bool has_bytes = S_ISREG(inode->mode) || S_ISLNK(inode->mode);
    return (struct text){.size = has_bytes ? inode->size : 0, .tree = tree, .id = inode->id};
}

struct text text_of_spool(const struct spool *spool, uint64_t start)
{
    return (struct text){.size = spool_size(spool) - start, .spool = spool, .start = start};
}

void text_release(struct text *text)
{
    for (size_t i = 0; i < TEXT_SLOTS; i++)
        free(text->slots[i].bytes);
    *text = (struct text){0};
}

static int load(const struct text *text, struct text_slot *slot, struct slice block)
{
    slot->end = 0;
    slot->bytes = slot->bytes ?: malloc(min_u64(text->size, TEXT_BLOCK));
    if (!slot->bytes)
        return -ENOMEM;
    size_t length = slice_length(block);
    ssize_t n =
        TRY(text->tree ? file_read(text->tree, text->id, block.start, slot->bytes, length)
                       : spool_read(text->spool, text->start + block.start, slot->bytes, length));
    slot->end = block.end;
    return (size_t)n == length ? 0 : -EIO;
}

/* Gives the bytes of the block that holds `at`, and where it lies. */
static const char *block_around(struct text *text, uint64_t at, struct slice *block)
{
    static char zeroes[TEXT_BLOCK];
    block->start = at - at % TEXT_BLOCK;
    block->end = min_u64(block->start + TEXT_BLOCK, text->size);
    struct text_slot *slot = &text->slots[at / TEXT_BLOCK % TEXT_SLOTS];
    if (slot->end != block->end && !text->failure)
        text->failure = load(text, slot, *block);
    return text->failure ? zeroes : slot->bytes;
}

const char *text_peek(struct text *text, struct slice slice, size_t *length)
{
    struct slice block;
    const char *bytes = block_around(text, slice.start, &block);
    *length = min_u64(slice.end, block.end) - slice.start;
    return bytes + (slice.start - block.start);
}

int text_byte(struct text *text, uint64_t at)
{
    size_t length;
    return at < text->size ? (unsigned char)*text_peek(text, (struct slice){at, at + 1}, &length)
                           : -1;
}

size_t text_string(struct text *text, struct slice slice, char *out, size_t capacity)
{
    size_t total = min_u64(slice_length(slice), capacity - 1);
    for (size_t done = 0, length; done < total; done += length) {
        const char *bytes =
            text_peek(text, (struct slice){slice.start + done, slice.start + total}, &length);
        memcpy(out + done, bytes, length);
    }
    out[total] = '\0';
    return total;
}

struct slice text_line(struct text *text, uint64_t start)
{
    size_t length;
    for (uint64_t at = start; at < text->size; at += length) {
        const char *bytes = text_peek(text, (struct slice){at, text->size}, &length);
        const char *newline = memchr(bytes, '\n', length);
        if (newline)
            return (struct slice){start, at + (uint64_t)(newline - bytes) + 1};
    }
    return (struct slice){start, text->size};
}

struct slice text_line_before(struct text *text, uint64_t end)
{
    struct slice block;
    for (uint64_t at = end - 1; at > 0; at = block.start) {
        const char *bytes = block_around(text, at - 1, &block);
        const char *newline = memrchr(bytes, '\n', at - block.start);
        if (newline)
            return (struct slice){block.start + (uint64_t)(newline - bytes) + 1, end};
    }
    return (struct slice){0, end};
}

uint64_t text_skip_lines(struct text *text, uint64_t start, uint64_t count)
{
    for (; count > 0 && start < text->size; count--)
        start = text_line(text, start).end;
    return start;
}

uint64_t text_skip_lines_back(struct text *text, uint64_t start, uint64_t count)
{
    for (; count > 0 && start > 0; count--)
        start = text_line_before(text, start).start;
    return start;
}

uint64_t text_count_lines(struct text *text, struct slice slice)
{
    uint64_t count = slice_length(slice) && text_byte(text, slice.end - 1) != '\n';
    for (size_t length; slice.start < slice.end; slice.start += length) {
        const char *bytes = text_peek(text, slice, &length);
        for (size_t i = 0; i < length; i++)
            count += bytes[i] == '\n';
    }
    return count;
}

uint64_t text_common_start(struct text *a, struct slice a_slice, struct text *b,
                           struct slice b_slice)
{
    uint64_t count = 0, limit = min_u64(slice_length(a_slice), slice_length(b_slice));
    while (count < limit) {
        size_t a_length, b_length, same = 0;
        const char *a_bytes =
            text_peek(a, (struct slice){a_slice.start + count, a_slice.end}, &a_length);
        const char *b_bytes =
            text_peek(b, (struct slice){b_slice.start + count, b_slice.end}, &b_length);
        size_t length = min_u64(a_length, b_length);
        if (memcmp(a_bytes, b_bytes, length) != 0) {
            while (a_bytes[same] == b_bytes[same])
                same++;
            return count + same;
        }
        count += length;
    }
    return count;
}

uint64_t text_common_end(struct text *a, struct slice a_slice, struct text *b, struct slice b_slice)
{
    uint64_t count = 0, limit = min_u64(slice_length(a_slice), slice_length(b_slice));
    while (count < limit &&
           text_byte(a, a_slice.end - count - 1) == text_byte(b, b_slice.end - count - 1))
        count++;
    return count;
}

bool text_equal(struct text *a, struct slice a_slice, struct text *b, struct slice b_slice)
{
    return slice_length(a_slice) == slice_length(b_slice) &&
           text_common_start(a, a_slice, b, b_slice) == slice_length(a_slice);
}

static bool starts_line(struct text *text, uint64_t at)
{
    return at == 0 || text_byte(text, at - 1) == '\n';
}

void text_trim_common(struct text *a, struct slice *a_slice, struct text *b, struct slice *b_slice)
{
    uint64_t count = text_common_start(a, *a_slice, b, *b_slice);
    bool equal = count == slice_length(*a_slice) && count == slice_length(*b_slice);
    if (count && !equal && !starts_line(a, a_slice->start + count))
        count -= slice_length(text_line_before(a, a_slice->start + count));
    a_slice->start += count;
    b_slice->start += count;
    count = text_common_end(a, *a_slice, b, *b_slice);
    if (count && !(starts_line(a, a_slice->end - count) && starts_line(b, b_slice->end - count)))
        count -= min_u64(count, slice_length(text_line(a, a_slice->end - count)));
    a_slice->end -= count;
    b_slice->end -= count;
}

bool text_starts_with(struct text *text, struct slice slice, const char *lead)
{
    for (; *lead; lead++, slice.start++)
        if (slice.start >= slice.end || text_byte(text, slice.start) != (unsigned char)*lead)
            return false;
    return true;
}

static bool is_one_of(int byte, const char *set)
{
    return byte > 0 && strchr(set, byte);
}

struct slice text_strip_start(struct text *text, struct slice slice, const char *set)
{
    while (slice.start < slice.end && is_one_of(text_byte(text, slice.start), set))
        slice.start++;
    return slice;
}

struct slice text_strip_end(struct text *text, struct slice slice, const char *set)
{
    while (slice.start < slice.end && is_one_of(text_byte(text, slice.end - 1), set))
        slice.end--;
    return slice;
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

static int add_to_spool(void *spool, const char *bytes, size_t length)
{
    return spool_add(spool, bytes, length);
}

struct sink sink_of_spool(struct spool *spool)
{
    return (struct sink){add_to_spool, spool};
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

int text_copy(struct text *text, struct slice slice, struct sink sink)
{
    for (size_t length; slice.start < slice.end; slice.start += length) {
        const char *bytes = text_peek(text, slice, &length);
        TRY(text->failure ?: sink_put(sink, bytes, length));
    }
    return text->failure;
}
