/* Each input is read as a pack's record and as a batch, and is also encoded as either. */
#include "fs/store/record.h"
#include "tests/fuzz/fuzz.h"

#define POSITION (UINT64_C(1) << 32)

/* A batch has one spelling, so writing its changes again gives the bytes that were read. */
static void read_batch(const char *bytes, size_t size)
{
    AUTO_BUF struct buf again = {0};
    const char *rest = bytes;
    for (struct change change; batch_next(&rest, &size, &change) > 0;) {
        CHECK(!change.value || change.value[change.length] == '\0');
        MUST(change.value ? batch_put(&again, change.key, change.value, change.length)
                          : batch_delete(&again, change.key));
    }
    CHECK(again.length == (size_t)(rest - bytes));
    CHECK(memcmp(buf_text(&again), bytes, again.length) == 0);
}

/* The payload has exactly the record's length, so that a byte too many is caught. */
static int decode(struct codec *codec, struct record *record, char **out)
{
    record_stamp(codec->bytes.data, codec->bytes.length, POSITION);
    MUST(record_verify(codec->bytes.data, codec->bytes.length, POSITION));
    CHECK(record_verify(codec->bytes.data, codec->bytes.length, POSITION + 1) == -EBADMSG);
    TRY(record_parse(codec->bytes.data, record));
    CHECK(record->length <= RECORD_MAX);
    AUTO_FREE char *payload = malloc(record->length ?: 1);
    CHECK(payload);
    TRY(record_decode(codec, record, payload));
    *out = STEAL(payload);
    return 0;
}

static void read_record(struct codec *codec, const uint8_t *data, size_t size)
{
    if (size < RECORD_HEADER) {
        CHECK(record_verify(data, size, POSITION) == -EBADMSG);
        return;
    }
    buf_resize(&codec->bytes, 0);
    MUST(buf_add(&codec->bytes, data, size));
    struct record record;
    AUTO_FREE char *payload = NULL;
    if (decode(codec, &record, &payload) == 0 && record.type == RECORD_BATCH)
        read_batch(payload, record.length);
}

static void round_trip(struct codec *codec, uint8_t type, const uint8_t *data, size_t size)
{
    struct hash name = {{type}};
    int r = record_encode(codec, type, &name, data, size);
    if (r == -E2BIG && size > OBJECT_MAX)
        return;
    MUST(r);
    struct record record;
    AUTO_FREE char *payload = NULL;
    MUST(decode(codec, &record, &payload));
    CHECK(record.type == type && hash_equal(&record.name, &name));
    CHECK(record.length == size && memcmp(payload, data, size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CODEC struct codec *codec = codec_take();
    CHECK(codec);
    read_record(codec, data, size);
    read_batch((const char *)data, size);
    round_trip(codec, OBJECT_DATA, data, size);
    round_trip(codec, RECORD_BATCH, data, size);
    return 0;
}

static void add_record(uint8_t type, const void *bytes, size_t length)
{
    AUTO_CODEC struct codec *codec = codec_take();
    CHECK(codec);
    MUST(record_encode(codec, type, &(struct hash){{0}}, bytes, length));
    add_seed(codec->bytes.data, codec->bytes.length);
}

void make_seeds(void)
{
    static const char compressible[OBJECT_MAX] = "text, and then zeroes";
    AUTO_BUF struct buf batch = {0};
    MUST(batch_put(&batch, "name/ws", "value", 5));
    MUST(batch_delete(&batch, "name/old"));
    add_seed(batch.data, batch.length);
    add_record(RECORD_BATCH, batch.data, batch.length);
    add_record(OBJECT_NODE, "short", 5);
    add_record(OBJECT_DATA, compressible, sizeof(compressible));
}
