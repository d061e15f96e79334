/* A "GIT binary patch" makes the new file of the old, and then the old of the new. */
#include "fs/patch/format.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

/* The most bytes that one instruction of a delta covers. */
enum {
    INSERT_LIMIT = 0x7f,
    COPY_LIMIT = 0xffffff,
};

/* Deflates what it is given, and writes that in base 85. */
struct packer {
    z_stream stream;
    uint8_t line[BINARY_LINE];
    struct sink sink;
};

static void packer_release(struct packer *packer)
{
    deflateEnd(&packer->stream);
}

static int put_line(struct packer *packer)
{
    size_t length = sizeof(packer->line) - packer->stream.avail_out;
    char line[BINARY_LINE / 4 * 5 + 2], *at = line;
    *at++ = (char)(length <= 26 ? 'A' + length - 1 : 'a' + length - 27);
    for (size_t done = 0; done < length; done += 4, at += 5) {
        uint32_t group = 0;
        for (size_t i = done; i < done + 4; i++)
            group = group << 8 | (i < length ? packer->line[i] : 0);
        for (int i = 4; i >= 0; i--, group /= 85)
            at[i] = BASE85[group % 85];
    }
    *at++ = '\n';
    packer->stream.next_out = packer->line;
    packer->stream.avail_out = sizeof(packer->line);
    return length ? sink_put(packer->sink, line, (size_t)(at - line)) : 0;
}

static int pack(void *context, const char *bytes, size_t length)
{
    struct packer *packer = context;
    packer->stream.next_in = (const Bytef *)bytes;
    packer->stream.avail_in = (uInt)length;
    while (packer->stream.avail_in) {
        if (deflate(&packer->stream, Z_NO_FLUSH) != Z_OK)
            return -EIO;
        TRY(packer->stream.avail_out ? 0 : put_line(packer));
    }
    return 0;
}

static int finish(struct packer *packer)
{
    int status;
    do {
        status = deflate(&packer->stream, Z_FINISH);
        TRY(put_line(packer));
    } while (status == Z_OK);
    return status == Z_STREAM_END ? sink_put(packer->sink, "\n", 1) : -EIO;
}

static int put_size(struct sink sink, uint64_t size)
{
    for (; size >= 0x80; size >>= 7)
        TRY(sink_put(sink, &(uint8_t){(uint8_t)size | 0x80}, 1));
    return sink_put(sink, &(uint8_t){(uint8_t)size}, 1);
}

static int put_copy(struct sink sink, struct slice bytes)
{
    for (; bytes.start < bytes.end; bytes.start += COPY_LIMIT) {
        uint8_t instruction[9] = {0xff}; /* four bytes of offset follow, and three of length */
        put_le32(instruction + 1, (uint32_t)bytes.start);
        put_le32(instruction + 5, (uint32_t)min_u64(slice_length(bytes), COPY_LIMIT));
        TRY(sink_put(sink, instruction, 8));
    }
    return 0;
}

static int put_insert(struct sink sink, struct text *text, struct slice bytes)
{
    for (; bytes.start < bytes.end; bytes.start += INSERT_LIMIT) {
        uint8_t length = (uint8_t)min_u64(slice_length(bytes), INSERT_LIMIT);
        TRY(sink_put(sink, &length, 1));
        TRY(text_copy(text, (struct slice){bytes.start, bytes.start + length}, sink));
    }
    return 0;
}

/* A binary file's lines may be very long, so each edit is narrowed to the bytes that differ. */
static int put_delta(const struct text_diff *diff, struct sink sink)
{
    TRY(put_size(sink, diff->old->size));
    TRY(put_size(sink, diff->new->size));
    uint64_t done = 0;
    for (struct text_edit edit = {0}; text_diff_next(diff, &edit);) {
        uint64_t head = text_common_start(diff->old, edit.old, diff->new, edit.new);
        struct slice old = {edit.old.start + head, edit.old.end},
                     new = {edit.new.start + head, edit.new.end};
        uint64_t tail = text_common_end(diff->old, old, diff->new, new);
        TRY(put_copy(sink, (struct slice){done, old.start}));
        TRY(put_insert(sink, diff->new, (struct slice){new.start, new.end - tail}));
        done = old.end - tail;
    }
    return put_copy(sink, (struct slice){done, diff->old->size});
}

static int count_bytes(void *total, const char *bytes, size_t length)
{
    (void)bytes;
    *(uint64_t *)total += length;
    return 0;
}

static int put_direction(const struct text_diff *diff, struct sink sink)
{
    uint64_t size = 0;
    TRY(put_delta(diff, (struct sink){count_bytes, &size}));
    bool as_delta = size < diff->new->size;
    TRY(sink_printf(sink, "%s %" PRIu64 "\n", as_delta ? "delta" : "literal",
                    min_u64(size, diff->new->size)));
    AUTO(packer_release) struct packer packer = {.sink = sink};
    if (deflateInit(&packer.stream, Z_DEFAULT_COMPRESSION) != Z_OK)
        return -ENOMEM;
    packer.stream.next_out = packer.line;
    packer.stream.avail_out = sizeof(packer.line);
    struct sink packed = {pack, &packer};
    TRY(as_delta ? put_delta(diff, packed) : text_copy(diff->new, text_whole(diff->new), packed));
    return finish(&packer);
}

int patch_write_binary(const struct text_diff *diff, struct sink sink)
{
    TRY(sink_printf(sink, "GIT binary patch\n"));
    TRY(put_direction(diff, sink));
    return put_direction(&(struct text_diff){diff->new, diff->old, diff->added, diff->removed},
                         sink);
}
