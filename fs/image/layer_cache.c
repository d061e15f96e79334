#include "fs/image/layer_cache.h"

#include "fs/base/bytes.h"
#include "fs/base/hex.h"
#include "fs/base/phrase.h"

#include <openssl/sha.h>

#define PREFIX "layer/"

/* Part of every key. Raise it when the same layers come to give another tree. */
#define UNPACKER_VERSION 1

enum {
    FILES_AT = TREE_STATE_SIZE,
    BYTES_AT = FILES_AT + 8,
    SPENT_AT = BYTES_AT + 8,
    ENTRY_SIZE = SPENT_AT + 8,
};

struct layer_key layer_key_above(struct layer_key below, const char *digest)
{
    struct phrase chain = phrase("%d %s %s", UNPACKER_VERSION, below.text, digest);
    struct layer_key key = {PREFIX};
    unsigned char sum[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)chain.text, strlen(chain.text), sum);
    hex_write(sum, sizeof(sum), key.text + strlen(PREFIX));
    return key;
}

static int decode(const char *bytes, size_t length, struct unpacked *out)
{
    if (length < ENTRY_SIZE)
        return -EBADMSG;
    out->files = get_le64(bytes + FILES_AT);
    out->bytes = get_le64(bytes + BYTES_AT);
    out->spent = get_le64(bytes + SPENT_AT);
    return tree_state_decode(bytes, TREE_STATE_SIZE, &out->state);
}

int layer_cache_find(struct store *store, struct layer_key key, struct unpacked *out)
{
    AUTO_BUF struct buf value = {0};
    return was_found(store_lookup(store, key.text, &value)
                         ?: decode(value.data, value.length, out));
}

int layer_cache_add(struct store *store, struct layer_key key, const struct unpacked *unpacked)
{
    AUTO_BUF struct buf batch = {0};
    uint8_t bytes[ENTRY_SIZE];
    tree_state_encode(&unpacked->state, bytes);
    put_le64(bytes + FILES_AT, unpacked->files);
    put_le64(bytes + BYTES_AT, unpacked->bytes);
    put_le64(bytes + SPENT_AT, unpacked->spent);
    return batch_put(&batch, key.text, bytes, sizeof(bytes)) ?: store_apply(store, &batch);
}

static int add_roots(void *roots, const struct change *entry)
{
    struct unpacked unpacked;
    return decode(entry->value, entry->length, &unpacked)
               ?: reach_state_roots(&unpacked.state, roots);
}

int layer_cache_roots(struct store *store, struct object_refs *roots)
{
    return store_scan(store, PREFIX, add_roots, roots);
}

static int remove_entry(void *store, const struct change *entry)
{
    AUTO_BUF struct buf batch = {0};
    return batch_delete(&batch, entry->key) ?: store_apply(store, &batch);
}

int layer_cache_clear(struct store *store)
{
    return store_scan(store, PREFIX, remove_entry, store);
}
