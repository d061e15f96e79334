#include "fs/store/batch.h"

#include "fs/base/bytes.h"

#define DELETED UINT32_MAX
enum {
    CHANGE_HEADER = 6,
    TERMINATORS = 2
};

static int add_change(struct buf *batch, const char *key, const void *value, size_t length,
                      uint32_t tag)
{
    size_t key_length = strlen(key);
    if (key_length == 0 || key_length > CATALOG_KEY_MAX)
        return -ENAMETOOLONG;
    TRY(buf_reserve(batch, CHANGE_HEADER + key_length + length + TERMINATORS));
    char header[CHANGE_HEADER];
    put_le16(header, (uint16_t)key_length);
    put_le32(header + 2, tag);
    buf_add(batch, header, sizeof(header));
    buf_add(batch, key, key_length + 1);
    buf_add(batch, value, length);
    return buf_add(batch, "", 1);
}

int batch_put(struct buf *batch, const char *key, const void *value, size_t length)
{
    return length < DELETED ? add_change(batch, key, value, length, (uint32_t)length) : -E2BIG;
}

int batch_delete(struct buf *batch, const char *key)
{
    return add_change(batch, key, NULL, 0, DELETED);
}

int batch_next(const char **bytes, size_t *size, struct change *out)
{
    if (*size == 0)
        return 0;
    if (*size < CHANGE_HEADER)
        return -EBADMSG;
    size_t key_length = get_le16(*bytes);
    uint32_t tag = get_le32(*bytes + 2);
    size_t length = tag == DELETED ? 0 : tag;
    uint64_t total = (uint64_t)CHANGE_HEADER + key_length + length + TERMINATORS;
    const char *key = *bytes + CHANGE_HEADER;
    if (key_length == 0 || key_length > CATALOG_KEY_MAX || total > *size ||
        strnlen(key, key_length + 1) != key_length || (*bytes)[total - 1] != '\0')
        return -EBADMSG;
    *out = (struct change){key, tag == DELETED ? NULL : key + key_length + 1, length};
    *bytes += total;
    *size -= total;
    return 1;
}
