/* A "GIT binary patch": base 85 of deflated bytes, which are the file or a delta as in a pack. */
#include "fs/patch/format.h"

#include "fs/patch/patch_write.h"

#include <zlib.h>

/* Returns the count of bytes. */
static int decode_line(struct text *patch, struct slice line, uint8_t out[BINARY_LINE])
{
    char text[BINARY_LINE / 4 * 5 + 2];
    text_string(patch, line, text, sizeof(text));
    size_t count = *text >= 'a' ? (size_t)(*text - 'a') + 27 : (size_t)(*text - 'A') + 1;
    if (*text < 'A' || count > BINARY_LINE || slice_length(line) != 1 + (count + 3) / 4 * 5)
        return -EINVAL;
    for (size_t done = 0; done < count; done += 4) {
        uint32_t group = 0;
        for (size_t i = 0; i < 5; i++) {
            size_t digit = strcspn(BASE85, (char[]){text[1 + done / 4 * 5 + i], 0});
            if (digit >= 85)
                return -EINVAL;
            group = group * 85 + (uint32_t)digit;
        }
        put_be32(out + done, group);
    }
    return (int)count;
}

/* Returns 1 at the end of the stream, else 0. */
static int inflate_input(z_stream *stream, struct spool *out)
{
    uint8_t bytes[4096];
    int status;
    do {
        stream->next_out = bytes;
        stream->avail_out = sizeof(bytes);
        status = inflate(stream, Z_NO_FLUSH);
        TRY(spool_add(out, bytes, sizeof(bytes) - stream->avail_out));
    } while (status == Z_OK);
    return status == Z_STREAM_END ? 1 : status == Z_BUF_ERROR ? 0 : -EINVAL;
}

static int unpack(struct patch_reader *reader, struct slice size_line, struct spool *out)
{
    char digits[24];
    text_string(reader->text, size_line, digits, sizeof(digits));
    uint64_t size = strtoull(digits, NULL, 10);
    AUTO(inflateEnd) z_stream stream = {0};
    if (inflateInit(&stream) != Z_OK)
        return -ENOMEM;
    for (int ended = 0; !ended;) {
        uint8_t bytes[BINARY_LINE];
        struct slice line;
        if (size > PATCH_FILE_LIMIT || stream.total_out > size || !reader_take(reader, "", &line))
            return -EINVAL;
        int count = TRY(decode_line(reader->text, line, bytes));
        stream.next_in = bytes;
        stream.avail_in = (uInt)count;
        TRY(ended = inflate_input(&stream, out));
    }
    return stream.total_out == size ? 0 : -EINVAL;
}

struct delta {
    struct text *text;
    uint64_t at;
};

static uint8_t take_byte(struct delta *delta)
{
    return delta->at < delta->text->size ? (uint8_t)text_byte(delta->text, delta->at++) : 0;
}

static uint64_t take_size(struct delta *delta)
{
    uint64_t size = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; (byte & 0x80) && shift < 64; shift += 7)
        size |= (uint64_t)((byte = take_byte(delta)) & 0x7f) << shift;
    return size;
}

/* Each bit of `present` says that a byte of the number follows. */
static size_t take_sparse(struct delta *delta, unsigned present)
{
    size_t number = 0;
    for (unsigned shift = 0; present; present >>= 1, shift += 8)
        number |= present & 1 ? (size_t)take_byte(delta) << shift : 0;
    return number;
}

static int take_instruction(struct delta *delta, struct text *old, struct sink sink)
{
    uint8_t code = take_byte(delta);
    if (!(code & 0x80)) {
        if (code == 0 || code > delta->text->size - delta->at)
            return -EINVAL;
        delta->at += code;
        return text_copy(delta->text, (struct slice){delta->at - code, delta->at}, sink);
    }
    uint64_t start = take_sparse(delta, code & 15);
    uint64_t end = start + (take_sparse(delta, code >> 4 & 7) ?: 0x10000);
    return end > old->size ? -EINVAL : text_copy(old, (struct slice){start, end}, sink);
}

static int apply_delta(struct patch_reader *reader, struct slice size_line, struct text *old,
                       struct spool *out)
{
    AUTO_SPOOL struct spool instructions = spool_new(out->store);
    TRY(unpack(reader, size_line, &instructions));
    AUTO_TEXT struct text text = text_of_spool(&instructions, 0);
    struct delta delta = {&text, 0};
    uint64_t old_size = take_size(&delta), size = take_size(&delta), end = spool_size(out) + size;
    if (old_size != old->size || size > PATCH_FILE_LIMIT)
        return -EINVAL;
    while (delta.at < text.size && spool_size(out) <= end)
        TRY(take_instruction(&delta, old, sink_of_spool(out)));
    return text.failure ?: spool_size(out) == end ? 0 : -EINVAL;
}

/* The block that follows, which leads back to the old file, passes for prose. */
int patch_read_binary(struct patch_reader *reader, struct text *old, struct spool *out)
{
    uint64_t start = reader->at;
    struct slice line;
    int r = -EINVAL;
    if (reader_take(reader, "literal ", &line))
        r = unpack(reader, line, out);
    else if (reader_take(reader, "delta ", &line))
        r = apply_delta(reader, line, old, out);
    return r == -EINVAL ? PATCH_MALFORMED_AT(reader, start, REMAKE_HINT,
                                             "starts binary data that is damaged or too large")
                        : r;
}
