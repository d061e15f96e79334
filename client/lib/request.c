/* One request, from sending it to its answer, with the streams in between. */
#include "client/lib/client.h"
#include "config.h"
#include "fs/base/io.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

/* As it was released first. A smaller size was never set, and the streams would go unheeded. */
#define FIRST_STREAMS_SIZE (offsetof(struct snapfs_streams, context) + sizeof(void *))

/* A field that was added in padding would not change the size. Name the last field here. */
_Static_assert(sizeof(struct snapfs_streams) ==
                   offsetof(struct snapfs_streams, context) + sizeof(void *),
               "struct snapfs_streams must not end in padding");

struct exchange {
    int socket;
    struct snapfs_streams streams;
    bool input_wanted; /* the daemon asks for each chunk, so nothing is read far ahead */
    json_t *answer;
    bool refused;
    struct error *error;
};

/* The daemon may have answered and hung up; the answer is still there to be read. */
static int ignoring_hangup(int result)
{
    return result == -ECONNRESET ? 0 : result;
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
    return ignoring_hangup(
        wire_send(exchange->socket, CHANNEL_INPUT, chunk, n < 0 ? 0 : (size_t)n));
}

static int send_signal(const struct exchange *exchange)
{
    struct signalfd_siginfo signal;
    if (read(exchange->streams.signals, &signal, sizeof(signal)) != sizeof(signal))
        return 0;
    struct winsize size;
    bool resized =
        signal.ssi_signo == SIGWINCH && ioctl(exchange->streams.output, TIOCGWINSZ, &size) == 0;
    return ignoring_hangup(wire_send_message(
        exchange->socket, resized ? json_pack("{s:i, s:i, s:i}", "signal", SIGWINCH, "rows",
                                              size.ws_row, "columns", size.ws_col)
                                  : json_pack("{s:i}", "signal", (int)signal.ssi_signo)));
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
    int channel = wire_receive(exchange->socket, payload);
    TRY(channel);
    if (channel == CHANNEL_MESSAGE)
        return take_message(exchange, payload);
    int fd = channel == CHANNEL_OUTPUT ? exchange->streams.output : exchange->streams.errors;
    const struct snapfs_streams *streams = &exchange->streams;
    int r = streams->take ? streams->take(streams->context, fd, payload->data, payload->length)
            : fd < 0      ? 0
                          : write_all(fd, payload->data, payload->length);
    return r < 0 ? FAIL_ERRNO(exchange->error, r, "cannot write the output") : 0;
}

static int converse(struct exchange *exchange)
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
        if (poll(waits, COUNT_OF(waits), -1) < 0 && errno != EINTR)
            return last_error();
        if (waits[3].revents)
            return FAIL(exchange->error, -ECANCELED, "the request was cancelled");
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
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO_JSON json_t *context = json_pack("{s:o, s:o}", "directory", json_bytes(directory),
                                          "environment", own_environment());
    return json_object_update_missing(request, context) < 0 ? -ENOMEM : 0;
}

static int ask(const snapfs *client, json_t *request, bool may_replace, struct exchange *exchange)
{
    exchange->socket = client->socket;
    TRY(json_put(request, "protocol", json_integer(PROTOCOL_VERSION)));
    TRY(json_put(request, "client_version", json_string(SNAPFS_VERSION)));
    TRY(json_put(request, "may_replace", json_boolean(may_replace)));
    TRY(wire_send_message(client->socket, json_incref(request)));
    return converse(exchange);
}

/* Only once: in an installation that is half upgraded, the next daemon is as old as the last. */
static int ask_with_replacement(snapfs *client, json_t *request, struct exchange *exchange)
{
    bool may_start = !(client->flags & SNAPFS_NO_START);
    TRY(ask(client, request, may_start, exchange));
    if (!may_start || !exchange->refused || !json_flag(exchange->answer, "retiring"))
        return 0;
    json_decref(STEAL(exchange->answer));
    TRY(client_reconnect(client, exchange->error));
    return ask(client, request, false, exchange);
}

static int perform(snapfs *client, struct exchange *exchange, const char *text, char **answer)
{
    AUTO_JSON json_t *request = NULL;
    if (json_decode(text, strlen(text), &request) < 0 || !json_is_object(request))
        return FAIL(exchange->error, -EINVAL, "the request is not a JSON object");
    if (client->flags & SNAPFS_SEND_CONTEXT)
        TRY(add_context(request));
    TRY(ask_with_replacement(client, request, exchange));
    AUTO_JSON json_t *received = exchange->answer;
    AUTO_BUF struct buf encoded = {0};
    TRY(json_encode(received, &encoded));
    if (answer)
        *answer = STEAL(encoded.data);
    return exchange->refused;
}

int snapfs_request(snapfs *client, const char *request, const struct snapfs_streams *streams,
                   char **answer)
{
    struct error error = {0};
    struct exchange exchange = {.streams = SNAPFS_STREAMS_INIT, .error = &error};
    if (streams)
        memcpy(&exchange.streams, streams,
               streams->size < sizeof(*streams) ? streams->size : sizeof(*streams));
    int r = streams && streams->size < FIRST_STREAMS_SIZE
                ? FAIL(&error, -EINVAL, "the streams must start from SNAPFS_STREAMS_INIT")
                : perform(client, &exchange, request, answer);
    if (r == -ECONNRESET && !*error.message) {
        error_format(&error, 0, "the daemon went away before it answered");
        error_hint(&error, "the next command starts it again; its log is %s/daemon.log",
                   client->store);
    }
    return r < 0 ? client_report(r, &error, answer) : r;
}
