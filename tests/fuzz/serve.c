/* An input is what a client, or something in a sandbox, sends to snapfs serve. */
#include "client/serve/access.h"
#include "client/serve/encoding.h"
#include "client/serve/upstream.h"
#include "tests/fuzz/fuzz.h"

struct settings settings;

static void try_as_text(const char *text)
{
    AUTO_BUF struct buf bytes = {0}, name = {0};
    AUTO_JSON json_t *filter = json_object();
    struct host host;
    int64_t time = 0;
    if (base64_read(text, &bytes) == 0)
        CHECK(bytes.length <= strlen(text));
    filter_read(text, filter);
    time_read(text, &time);
    CHECK(time >= 0);
    MUST(filename_read(text, &name));
    host_read(text, &host);
    CHECK(!host.is_loopback || strcasestr(text, "localhost") || starts_with(text, "127.") ||
          starts_with(text, "[::1]"));
}

static void try_round_trip(const struct buf *input)
{
    AUTO_BUF struct buf text = {0}, bytes = {0};
    MUST(base64_add(&text, input->data, input->length));
    MUST(base64_read(buf_text(&text), &bytes));
    CHECK(buf_equal(&bytes, input));
}

static void try_as_messages(const struct buf *input, int (*take)(struct buf *, json_t **))
{
    AUTO_BUF struct buf bytes = {0};
    MUST(buf_add(&bytes, input->data, input->length));
    for (size_t before = bytes.length;; before = bytes.length) {
        AUTO_JSON json_t *message = NULL;
        if (take(&bytes, &message) != 1)
            return;
        CHECK(message && bytes.length < before);
    }
}

static int read_reply(const struct buf *input, size_t piece, struct buf *body)
{
    AUTO(upstream_discard) struct upstream reply = {0};
    AUTO_BUF struct buf bytes = {0};
    bool has_head = false;
    for (size_t at = 0; at < input->length && !reply.ended; at += piece) {
        MUST(buf_add(&bytes, input->data + at,
                     input->length - at < piece ? input->length - at : piece));
        has_head = has_head || TRY(upstream_take_head(&reply, &bytes));
        TRY(has_head ? upstream_take_body(&reply, &bytes, body) : 0);
    }
    ARRAY_EACH (text, &reply.headers)
        CHECK(!strpbrk(*text, "\r\n"));
    return reply.ended;
}

/* A reply means the same however it is cut. */
static void try_as_reply(const struct buf *input)
{
    AUTO_BUF struct buf whole = {0}, pieces = {0};
    CHECK(read_reply(input, input->length, &whole) == read_reply(input, 7, &pieces));
    CHECK(buf_equal(&whole, &pieces));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf input = {0};
    MUST(buf_add(&input, data, size));
    try_as_text(buf_text(&input));
    try_round_trip(&input);
    try_as_messages(&input, envelope_take);
    try_as_messages(&input, record_take);
    try_as_reply(&input);
    return 0;
}

void make_seeds(void)
{
    static const char *const seeds[] = {
        "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\nA: b\r\n\r\nhi",
        "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2;a\r\nhi\r\n0\r\n\r\n",
        "8000-sbx01.secret.localhost:49982",
        "2030-01-02T03:04:05.678+01:00",
        "a%2520b=c+d&e=%22",
        "aGk-_w==",
    };
    static const char envelope[] = "\0\0\0\0\7{\"a\":1}", record[] = "path=/a\0mode=1\0";
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
    add_seed(envelope, sizeof(envelope) - 1);
    add_seed(record, sizeof(record));
}
