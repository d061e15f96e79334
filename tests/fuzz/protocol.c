/*
 * An input is all that one client sends. Few mutations leave a frame's length right, so one that
 * starts with "{" is read as lines instead, each a frame: a message if it starts with "{" too, and
 * otherwise input.
 */
#include "fs/base/io.h"
#include "snapd/service/call.h"
#include "snapd/workspace/create.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

enum {
    MAX_STREAM = 16 * 1024, /* fits a socket's buffer */
    MAX_FORKS = 4,          /* thousands are valid, but take seconds */
};

/* These touch nothing outside the store. No other verb may reach its handler. */
static const char *const safe_verbs[] = {"cat", "config",   "df",     "fork", "fsck",
                                         "gc",  "log",      "ls",     "put",  "restore",
                                         "rm",  "snapshot", "status", "undo", "unmount"};

static bool may_dispatch(const json_t *request)
{
    json_int_t count = json_number(request, "count");
    if (count > MAX_FORKS && count <= FORK_LIMIT)
        return false;
    const char *verb = json_text(request, "verb");
    if (!verb || !verb_find(verb))
        return true;
    for (size_t i = 0; i < COUNT_OF(safe_verbs); i++)
        if (strcmp(verb, safe_verbs[i]) == 0)
            return true;
    return false;
}

static void add_frame(struct buf *stream, enum channel channel, const char *bytes, size_t length)
{
    MUST(buf_add(stream, &(uint32_t){htole32((uint32_t)length)}, 4));
    MUST(buf_add(stream, &(uint8_t){channel}, 1));
    MUST(buf_add(stream, bytes, length));
}

static void frame_lines(const char *at, const char *end, struct buf *stream)
{
    while (at < end) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
        add_frame(stream, *at == '{' ? CHANNEL_MESSAGE : CHANNEL_INPUT, at, (size_t)(stop - at));
        at = stop + (stop < end);
    }
}

/* Whatever was asked, the answer is whole frames, and the last is a result or an error. */
static void check_answer(int client)
{
    AUTO_BUF struct buf payload = {0};
    for (bool ended = false; !ended;) {
        if (MUST(wire_receive(client, &payload)) != CHANNEL_MESSAGE)
            continue;
        CHECK(utf8_is_valid(payload.data, payload.length));
        AUTO_JSON json_t *message = NULL;
        MUST(json_decode(payload.data, payload.length, &message));
        ended = json_object_get(message, "result") ||
                json_text(json_object_get(message, "error"), "message");
    }
    CHECK(wire_receive(client, &payload) == -EAGAIN);
}

static int serve_frame(struct daemon *daemon, int server, int client)
{
    AUTO_BUF struct buf payload = {0};
    int channel = wire_receive(server, &payload);
    if (channel != CHANNEL_MESSAGE)
        return channel < 0 ? channel : 0;
    AUTO_JSON json_t *request = NULL;
    TRY(json_decode(payload.data, payload.length, &request));
    if (!may_dispatch(request))
        return 0;
    TRY(dispatch(daemon, server, request));
    check_answer(client);
    return 0;
}

/* One thread plays both ends, so an answer that fills the socket must fail rather than block. */
static void converse(const struct buf *stream)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_CLOSE int server = ends[0], client = ends[1];
    MUST(write_all(client, stream->data, min_u64(stream->length, MAX_STREAM)));
    CHECK(shutdown(client, SHUT_WR) == 0);
    struct daemon *daemon = scratch_daemon();
    while (serve_frame(daemon, server, client) == 0)
        continue;
}

static void round_trip(const char *bytes, size_t length)
{
    AUTO_JSON json_t *value =
        json_pack("{s:o, s:[s, o]}", "one", json_stringn_nocheck(bytes, length), "many", "plain",
                  json_stringn_nocheck(bytes, length));
    AUTO_BUF struct buf text = {0};
    MUST(json_encode(value, &text));
    AUTO_JSON json_t *again = NULL;
    MUST(json_decode(text.data, text.length, &again));
    CHECK(json_equal(value, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    AUTO_BUF struct buf stream = {0};
    if (size && *text == '{')
        frame_lines(text, text + size, &stream);
    else
        MUST(buf_add(&stream, data, size));
    converse(&stream);
    round_trip(text, size);
    return 0;
}

#define REQUEST(verb, fields) "{\"protocol\":1,\"verb\":\"" verb "\"," fields "}\n"
#define IN_WS(verb, fields) REQUEST(verb, "\"workspace\":\"ws\"," fields)

void make_seeds(void)
{
    static const char *const seeds[] = {
        REQUEST("status", "\"directory\":\"/\",\"environment\":[\"HOME=/home/user\"]"),
        REQUEST("cat", "\"ref\":\"ws@v2\",\"path\":\"link\",\"capture\":true"),
        REQUEST("cat", "\"ref\":\"r1@after\",\"path_base64\":\"YQ==\""),
        REQUEST("fork", "\"ref\":\"ws\",\"names\":[\"f\"],\"count\":2")
            REQUEST("ls", "\"directory\":null"),
        REQUEST("rm", "\"targets\":[\"fix-1\",\"ws@v1\"],\"force\":true"),
        IN_WS("config", "\"timeout\":\"1h\",\"env\":[\"A=b\"],\"cwd\":\"d\",\"net\":\"none\""),
        IN_WS("log", "\"paths\":[\"d\"],\"graph\":false"),
        IN_WS("put", "\"path\":\"home:x/y\"") "content\n\n" IN_WS("undo", "\"force\":true"),
        IN_WS("restore", "\"ref\":\"ws@base\",\"paths\":[\"d/b\"]") IN_WS("undo", "\"live\":true"),
        IN_WS("snapshot", "\"label\":\"v3\",\"message_base64\":\"/w==\""),
        IN_WS("unmount", "\"force\":true"),
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        add_seed(seeds[i], strlen(seeds[i]));
    AUTO_BUF struct buf stream = {0};
    add_frame(&stream, CHANNEL_MESSAGE, seeds[0], strlen(seeds[0]));
    add_seed(stream.data, stream.length);
}
