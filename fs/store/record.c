#include "fs/store/record.h"

#include "fs/base/lock.h"

#include <xxhash.h>
#include <zstd.h>

enum {
    AT_CHECKSUM = 0,
    AT_MAGIC = 8,
    AT_TYPE = 14,
    AT_CODEC = 15,
    AT_STORED_LENGTH = 16,
    AT_LENGTH = 20,
    AT_NAME = 24,
};

enum {
    DATA_LEVEL = 1,
    NODE_LEVEL = -1,        /* finds the repeats in keys, and spends no time on coding hashes */
    WORTH_COMPRESSING = 64, /* below this, zstd's own framing eats the gain */
    IDLE_CODECS = 16,
};

static const char magic[] = {'s', 'n', 'a', 'p', 'f', 's'};

static struct {
    struct mutex lock;
    struct codec *first; /* lock */
    unsigned count;      /* lock */
} idle;

struct codec *codec_take(void)
{
    GUARD(&idle.lock);
    struct codec *codec = idle.first;
    if (!codec)
        return calloc(1, sizeof(*codec));
    idle.first = codec->next;
    idle.count--;
    return codec;
}

void codec_return(struct codec *codec)
{
    buf_resize(&codec->bytes, 0);
    GUARD(&idle.lock);
    if (idle.count < IDLE_CODECS && codec->bytes.capacity < MIB) {
        codec->next = idle.first;
        idle.first = codec;
        idle.count++;
        return;
    }
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    buf_free(&codec->bytes);
    free(codec);
}

/* Returns the compressed size, or 0 if the bytes are better stored as they are. */
static size_t compress(struct codec *codec, int level, const void *bytes, size_t length, void *out)
{
    if (length < WORTH_COMPRESSING)
        return 0;
    if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx()))
        return 0;
    size_t size = ZSTD_compressCCtx(codec->compressor, out, length - 1, bytes, length, level);
    return ZSTD_isError(size) ? 0 : size;
}

int record_encode(struct codec *codec, uint8_t type, const struct hash *name, const void *bytes,
                  size_t length)
{
    if (length > (type == RECORD_BATCH ? RECORD_MAX : OBJECT_MAX))
        return -E2BIG;
    buf_resize(&codec->bytes, 0);
    TRY(buf_reserve(&codec->bytes, RECORD_HEADER + length));
    char *header = codec->bytes.data;
    size_t compressed = type == RECORD_BATCH
                            ? 0
                            : compress(codec, type == OBJECT_NODE ? NODE_LEVEL : DATA_LEVEL, bytes,
                                       length, header + RECORD_HEADER);
    size_t stored = compressed ? compressed : length;
    if (!compressed && length)
        memcpy(header + RECORD_HEADER, bytes, length);

    memcpy(header + AT_MAGIC, magic, sizeof(magic));
    header[AT_TYPE] = (char)type;
    header[AT_CODEC] = compressed ? 1 : 0;
    put_le32(header + AT_STORED_LENGTH, (uint32_t)stored);
    put_le32(header + AT_LENGTH, (uint32_t)length);
    memcpy(header + AT_NAME, name, HASH_SIZE);
    buf_resize(&codec->bytes, RECORD_HEADER + stored);
    return 0;
}

static uint64_t checksum(const char *bytes, size_t size, uint64_t position)
{
    return XXH3_64bits_withSeed(bytes + AT_MAGIC, size - AT_MAGIC, position);
}

void record_stamp(void *bytes, size_t size, uint64_t position)
{
    put_le64((char *)bytes + AT_CHECKSUM, checksum(bytes, size, position));
}

int record_verify(const void *bytes, size_t size, uint64_t position)
{
    if (size < RECORD_HEADER)
        return -EBADMSG;
    return get_le64((const char *)bytes + AT_CHECKSUM) == checksum(bytes, size, position)
               ? 0
               : -EBADMSG;
}

int record_size(const void *header, uint32_t *out)
{
    const char *bytes = header;
    uint32_t stored_length = get_le32(bytes + AT_STORED_LENGTH);
    if (memcmp(bytes + AT_MAGIC, magic, sizeof(magic)) != 0 || stored_length > RECORD_MAX)
        return -EBADMSG;
    *out = RECORD_HEADER + stored_length;
    return 0;
}

int record_parse(const void *header, struct record *out)
{
    const uint8_t *bytes = header;
    struct record record = {
        .type = bytes[AT_TYPE],
        .compressed = bytes[AT_CODEC] == 1,
        .stored_length = get_le32(bytes + AT_STORED_LENGTH),
        .length = get_le32(bytes + AT_LENGTH),
    };
    memcpy(&record.name, bytes + AT_NAME, HASH_SIZE);
    bool is_batch = record.type == RECORD_BATCH;
    if (memcmp(bytes + AT_MAGIC, magic, sizeof(magic)) != 0 || record.type < OBJECT_DATA ||
        record.type > RECORD_BATCH || bytes[AT_CODEC] > (is_batch ? 0 : 1) ||
        record.length > (is_batch ? RECORD_MAX : OBJECT_MAX) ||
        (record.compressed ? record.stored_length >= record.length
                           : record.stored_length != record.length))
        return -EBADMSG;
    *out = record;
    return 0;
}

const char *record_search(const char *bytes, size_t size)
{
    if (size < RECORD_HEADER)
        return NULL;
    const char *found =
        memmem(bytes + AT_MAGIC, size - RECORD_HEADER + sizeof(magic), magic, sizeof(magic));
    return found ? found - AT_MAGIC : NULL;
}

int record_decode(struct codec *codec, const struct record *record, void *out)
{
    if (codec->bytes.length != RECORD_HEADER + (size_t)record->stored_length)
        return -EBADMSG;
    const char *payload = codec->bytes.data + RECORD_HEADER;
    if (!record->compressed) {
        memcpy(out, payload, record->length);
        return 0;
    }
    if (!codec->decompressor && !(codec->decompressor = ZSTD_createDCtx()))
        return -ENOMEM;
    size_t size = ZSTD_decompressDCtx(codec->decompressor, out, record->length, payload,
                                      record->stored_length);
    return size == record->length ? 0 : -EBADMSG;
}
