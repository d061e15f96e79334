/* A "GIT binary patch": base 85 of deflated bytes, which are the file or a delta as in a pack. */
#include "fs/patch/format.h"
#include "fs/patch/patch_read.h"
#include "fs/patch/patch_write.h"

#include <zlib.h>

static int decode_line(struct line line, struct buf *out)
{
    char lead = *line.text;
    size_t count = lead >= 'a' ? (size_t)(lead - 'a') + 27 : (size_t)(lead - 'A') + 1;
    if (lead < 'A' || count > 52 || line.length != 1 + (count + 3) / 4 * 5)
        return -EINVAL;
    for (size_t done = 0; done < count; done += 4) {
        uint32_t group = 0;
        for (size_t i = 0; i < 5; i++) {
            size_t digit = strcspn(BASE85, (char[]){line.text[1 + done / 4 * 5 + i], 0});
            if (digit >= 85)
                return -EINVAL;
            group = group * 85 + (uint32_t)digit;
        }
        TRY(buf_add(out, &(uint32_t){htobe32(group)}, min_u64(count - done, 4)));
    }
    return 0;
}

static int unpack(struct patch_reader *reader, struct line size_line, struct buf *out)
{
    AUTO_BUF struct buf packed = {0};
    uLongf size = strtoul(size_line.text, NULL, 10), wanted = size;
    for (struct line line; patch_take(reader, "", &line) && line.length;)
        TRY(decode_line(line, &packed));
    if (size > PATCH_FILE_LIMIT)
        return -EINVAL;
    TRY(buf_reserve(out, size));
    if (uncompress((Bytef *)out->data, &size, (const Bytef *)buf_text(&packed), packed.length) !=
            Z_OK ||
        size != wanted)
        return -EINVAL;
    buf_resize(out, size);
    return 0;
}

struct delta {
    const uint8_t *at, *end;
};

static uint8_t take_byte(struct delta *delta)
{
    return delta->at < delta->end ? *delta->at++ : 0;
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

static int take_instruction(struct delta *delta, const struct buf *old, struct buf *out)
{
    uint8_t code = take_byte(delta);
    if (!(code & 0x80)) {
        if (code == 0 || code > delta->end - delta->at)
            return -EINVAL;
        delta->at += code;
        return buf_add(out, delta->at - code, code);
    }
    size_t offset = take_sparse(delta, code & 15);
    size_t length = take_sparse(delta, code >> 4 & 7) ?: 0x10000;
    return offset + length > old->length ? -EINVAL : buf_add(out, old->data + offset, length);
}

static int apply_delta(const struct buf *bytes, const struct buf *old, struct buf *out)
{
    struct delta delta = {(uint8_t *)bytes->data, (uint8_t *)bytes->data + bytes->length};
    uint64_t old_size = take_size(&delta), size = take_size(&delta);
    if (old_size != old->length || size > PATCH_FILE_LIMIT)
        return -EINVAL;
    while (delta.at < delta.end && out->length <= size)
        TRY(take_instruction(&delta, old, out));
    return out->length == size ? 0 : -EINVAL;
}

int patch_apply_binary(struct patch_reader *reader, const struct buf *old, struct buf *out)
{
    AUTO_BUF struct buf delta = {0};
    struct line line;
    int r = -EINVAL;
    if (patch_take(reader, "literal ", &line))
        r = unpack(reader, line, out);
    else if (patch_take(reader, "delta ", &line))
        r = unpack(reader, line, &delta) ?: apply_delta(&delta, old, out);
    return r == -EINVAL ? PATCH_MALFORMED(reader, "ends binary data that is damaged or too large")
                        : r;
}
