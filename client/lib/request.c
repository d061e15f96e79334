/*
 * One request, from sending it to its answer, with the streams in between.
 *
 * A request is sent again only if it is certain that nothing was done: the daemon says so, or it
 * went away before it had read the whole request. Linux tells the latter. A Unix socket that is
 * closed with bytes unread, or was never accepted, gives its peer ECONNRESET, and any other a plain
 * end of file. So ECONNRESET, when the request is the last thing sent, means that it was not read.
 */
#include "client/lib/client.h"
#include "config.h"
#include "fs/base/io.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

/* The size in the first release. Anything smaller means that `size` was never set. */
#define FIRST_STREAMS_SIZE (offsetof(struct snapfs_streams, context) + sizeof(void *))

/* A field that was added in padding would not change the size. Name the last field here. */
_Static_assert(sizeof(struct snapfs_streams) ==
                   offsetof(struct snapfs_streams, context) + sizeof(void *),
               "struct snapfs_streams must not end in padding");

/* Requests mean something else to a daemon before this release, whose push also sends secrets. */
#define OLDEST_DAEMON "0.2"

enum {
    MAX_ATTEMPTS = 150 /* with the pauses between them, about HEARTBEAT_TIMEOUT */
};

struct exchange {
    int socket;
    struct heartbeat heartbeat;
    bool sent_more; /* than the request */
    bool unread;    /* the daemon went away without reading the request */
    struct snapfs_streams streams;
    bool input_wanted; /* the daemon asks for each chunk, so nothing is read far ahead */
    json_t *answer;
    bool refused;
    struct error *error;
};

static void exchange_release(struct exchange *exchange)
{
    heartbeat_release(&exchange->heartbeat);
    json_decref(exchange->answer);
}

static struct wire_waiter waiter_of(struct exchange *exchange)
{
    return (struct wire_waiter){heartbeat_await, &exchange->heartbeat};
}

/* The daemon may have answered and hung up; the answer is still there to be read. */
static int send_more(struct exchange *exchange, enum channel channel, const char *bytes,
                     size_t length)
{
    exchange->sent_more = true;
    int r = wire_send_waiting(exchange->socket, waiter_of(exchange), channel, bytes, length);
    return r == -ECONNRESET ? 0 : r;
}

static int send_input(struct exchange *exchange)
{
    char chunk[STREAM_CHUNK];
    int input = exchange->streams.input;
    ssize_t n = input < 0 ? 0 : read(input, chunk, sizeof(chunk));
    if (n < 0 && (errno == EINTR || errno == EAGAIN))
        return 0;
    /* A background job may not read its terminal, and nohup leaves input open for writing. */
    if (n < 0 && errno != EBADF && !(errno == EIO && isatty(input)))
        return FAIL_ERRNO(exchange->error, last_error(), "cannot read the input");
    exchange->input_wanted = false;
    return send_more(exchange, CHANNEL_INPUT, chunk, n < 0 ? 0 : (size_t)n);
}

static int send_signal(struct exchange *exchange)
{
    struct signalfd_siginfo signal;
    if (read(exchange->streams.signals, &signal, sizeof(signal)) != sizeof(signal))
        return 0;
    struct winsize size;
    bool resized =
        signal.ssi_signo == SIGWINCH && ioctl(exchange->streams.output, TIOCGWINSZ, &size) == 0;
    AUTO_JSON json_t *message = resized ? json_pack("{s:i, s:i, s:i}", "signal", SIGWINCH, "rows",
                                                    size.ws_row, "columns", size.ws_col)
                                        : json_pack("{s:i}", "signal", (int)signal.ssi_signo);
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(message, &text));
    return send_more(exchange, CHANNEL_MESSAGE, text.data, text.length);
}

static int take_message(struct exchange *exchange, const struct buf *text)
{
    AUTO_JSON json_t *message = NULL;
    TRY(json_decode(text->data, text->length, &message));
    exchange->refused = json_object_get(message, "error");
    exchange->answer =
        json_incref(exchange->refused ? message : json_object_get(message, "result"));
    if (json_flag(message, "want_input"))
        exchange->input_wanted = true;
    else if (!exchange->answer && exchange->streams.event)
        exchange->streams.event(exchange->streams.context, text->data);
    return 0;
}

static int take_frame(struct exchange *exchange, struct buf *payload)
{
    int channel = TRY(wire_receive_waiting(exchange->socket, waiter_of(exchange), payload));
    if (channel == CHANNEL_MESSAGE)
        return take_message(exchange, payload);
    int fd = channel == CHANNEL_OUTPUT ? exchange->streams.output : exchange->streams.errors;
    const struct snapfs_streams *streams = &exchange->streams;
    int r = streams->take ? streams->take(streams->context, fd, payload->data, payload->length)
            : fd < 0      ? 0
                          : write_all(fd, payload->data, payload->length);
    return r < 0 ? FAIL_ERRNO(exchange->error, r, "cannot write the output") : 0;
}

static bool was_left_unread(const struct exchange *exchange, const struct pollfd *wait)
{
    return !exchange->sent_more && (wait->revents & POLLERR) &&
           recv(exchange->socket, &(char){0}, 1, MSG_PEEK) < 0 && errno == ECONNRESET;
}

static int exchange_frames(struct exchange *exchange)
{
    AUTO_BUF struct buf payload = {0};
    while (!exchange->answer) {
        if (exchange->input_wanted && exchange->streams.input < 0)
            TRY(send_input(exchange));
        struct pollfd waits[] = {
            {exchange->socket, POLLIN, 0},
            {exchange->input_wanted ? exchange->streams.input : -1, POLLIN, 0},
            {exchange->streams.signals, POLLIN, 0},
            {exchange->streams.cancel, POLLIN, 0},
        };
        TRY(heartbeat_poll(&exchange->heartbeat, waits, COUNT_OF(waits)));
        if (waits[3].revents)
            return FAIL(exchange->error, -ECANCELED, "the request was cancelled");
        exchange->unread = was_left_unread(exchange, &waits[0]);
        if (exchange->unread)
            return -ECONNRESET;
        if (waits[2].revents)
            TRY(send_signal(exchange));
        if (waits[1].revents)
            TRY(send_input(exchange));
        if (waits[0].revents)
            TRY(take_frame(exchange, &payload));
    }
    return 0;
}

static int add_context(json_t *request)
{
    AUTO_FREE char *directory = own_directory();
    AUTO_JSON json_t *context = json_pack("{s:o, s:o}", "directory", json_bytes(directory),
                                          "environment", own_environment());
    return json_object_update_missing(request, context) < 0 ? -ENOMEM : 0;
}

/* A ref such as WS@{14:30} is read in the caller's time zone. */
static int add_time_zone(json_t *request, const char *text)
{
    const char *zone = getenv("TZ");
    return zone && strstr(text, "@{") && !json_object_get(request, "time_zone")
               ? json_put(request, "time_zone", json_bytes(zone))
               : 0;
}

/* Any daemon may serve the verbs that it takes to finish its work and stop it. */
static int add_min_version(json_t *request)
{
    static const char *const winding_down[] = {"status", "ps",   "show",    "logs",    "wait",
                                               "kill",   "stop", "unmount", "shutdown"};
    for (size_t i = 0; i < COUNT_OF(winding_down); i++)
        if (strcmp(json_text(request, "verb") ?: "", winding_down[i]) == 0)
            return 0;
    return json_put(request, "min_version", json_string(OLDEST_DAEMON));
}

static int send_request(const snapfs *client, json_t *request, bool may_replace,
                        struct exchange *exchange)
{
    exchange->socket = client->socket;
    TRY(json_put(request, "protocol", json_integer(PROTOCOL_VERSION)));
    TRY(json_put(request, "client_version", json_string(SNAPFS_VERSION)));
    TRY(json_put(request, "may_replace", json_boolean(may_replace)));
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(request, &text));
    int r = wire_send_waiting(client->socket, waiter_of(exchange), CHANNEL_MESSAGE, text.data,
                              text.length);
    exchange->sent_more = false;
    exchange->unread = r == -ECONNRESET;
    return r ?: exchange_frames(exchange);
}

/*
 * Asks a daemon to exit for an upgrade only once: in a half-upgraded installation the next one is
 * just as old.
 */
static int call_until_taken(snapfs *client, json_t *request, struct exchange *exchange)
{
    bool may_replace = !(client->flags & SNAPFS_NO_START);
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int r = send_request(client, request, may_replace, exchange);
        bool retiring = r == 0 && exchange->refused && json_flag(exchange->answer, "retiring");
        if (r == -ETIMEDOUT && !*exchange->error->message) {
            shutdown(client->socket, SHUT_RDWR); /* so that a resumed daemon drops it */
            return heartbeat_explain(client->store, client->daemon, exchange->error);
        }
        if (!retiring && !exchange->unread)
            return r;
        may_replace &= !retiring;
        json_decref(STEAL(exchange->answer));
        client_pause(attempt);
        TRY(client_reconnect(client, exchange->error));
    }
    error_format(exchange->error, 0, "the daemon is not accepting requests");
    error_hint(exchange->error, "nothing was done; see %s/daemon.log", client->store);
    return -ECONNRESET;
}

static int perform(snapfs *client, struct exchange *exchange, const char *text, char **answer)
{
    AUTO_JSON json_t *request = NULL;
    if (json_decode(text, strlen(text), &request) < 0 || !json_is_object(request))
        return FAIL(exchange->error, -EINVAL, "the request is not a JSON object");
    if (client->flags & SNAPFS_SEND_CONTEXT)
        TRY(add_context(request));
    TRY(add_time_zone(request, text));
    TRY(add_min_version(request));
    TRY(call_until_taken(client, request, exchange));
    AUTO_BUF struct buf encoded = {0};
    TRY(json_encode(exchange->answer, &encoded));
    if (answer)
        *answer = STEAL(encoded.data);
    return exchange->refused;
}

int snapfs_request(snapfs *client, const char *request, const struct snapfs_streams *streams,
                   char **answer)
{
    struct error error = {0};
    AUTO(exchange_release)
    struct exchange exchange = {
        .heartbeat = {.store = client->store, .silence = client->silence, .ping = -1},
        .streams = SNAPFS_STREAMS_INIT,
        .error = &error};
    client->silence = 0;
    if (streams)
        memcpy(&exchange.streams, streams,
               streams->size < sizeof(*streams) ? streams->size : sizeof(*streams));
    int r = streams && streams->size < FIRST_STREAMS_SIZE
                ? FAIL(&error, -EINVAL, "the streams must start from SNAPFS_STREAMS_INIT")
                : perform(client, &exchange, request, answer);
    if (r == -ECONNRESET && !*error.message) {
        error_format(&error, 0, "the daemon disconnected before it answered");
        error_hint(&error, "the next command starts it again; its log is %s/daemon.log",
                   client->store);
    }
    return r < 0 ? client_report(r, &error, answer) : r;
}
