/*
 * Supervising a run while carrying its streams to and from a client. Nothing here blocks on the
 * client: one that does not read holds up the command's output, but not its limits or a stop.
 */
#include "client/proto/wire.h"
#include "snapd/runs/stages.h"
#include "snapd/runs/supervise.h"

#include <signal.h>
#include <sys/socket.h>

struct run_io {
    struct run *run;
    int client;        /* -1 once it has gone */
    bool quiet;        /* it gets no output */
    struct buf input;  /* one chunk that the command has yet to accept */
    struct buf outbox; /* frames that the client has yet to accept */
};

/* The message that a client sends for a signal, with the terminal's size if that has changed. */
struct signal_message {
    json_int_t signal, columns;
    struct optional_number rows;
};

static const struct schema signal_schema =
    SCHEMA(struct signal_message, FIELD(struct signal_message, signal),
           FIELD(struct signal_message, rows), FIELD(struct signal_message, columns));

/* A run does not outlive the client that waits for it. */
static void check_client(struct run_io *io, int result)
{
    if (result < 0 && io->client >= 0) {
        shutdown(io->client, SHUT_RD);
        io->client = -1;
        buf_resize(&io->outbox, 0);
        sandbox_stop(&io->run->sandbox);
    }
}

static void queue_frame(struct run_io *io, enum channel channel, const char *bytes, size_t length)
{
    if (io->client >= 0)
        check_client(io, wire_frame(&io->outbox, channel, bytes, length));
}

static void request_input(struct run_io *io)
{
    queue_frame(io, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT));
}

static void queue_output(void *io, enum stream stream, const char *bytes, size_t length)
{
    queue_frame(io, stream == STREAM_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS, bytes, length);
}

static int send_some(struct run_io *io)
{
    ssize_t n = send(io->client, io->outbox.data, io->outbox.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n > 0)
        buf_remove(&io->outbox, 0, (size_t)n);
    return n < 0 && errno != EAGAIN ? last_error() : 0;
}

static int pass_signal(const struct run_io *io, const struct buf *text)
{
    AUTO_JSON json_t *json = NULL;
    struct signal_message message = {0};
    TRY(json_decode(text->data, text->length, &json));
    TRY(schema_decode(&signal_schema, json, 0, &message));
    if (message.signal <= 0 || message.signal >= NSIG)
        return -EPROTO;
    if (message.rows.is_set)
        sandbox_resize(&io->run->sandbox, (uint16_t)message.rows.value, (uint16_t)message.columns);
    else
        sandbox_signal(&io->run->sandbox, (int)message.signal);
    return 0;
}

static int read_client(struct run_io *io)
{
    AUTO_BUF struct buf payload = {0};
    int channel = TRY(wire_receive(io->client, &payload));
    if (channel == CHANNEL_MESSAGE)
        return pass_signal(io, &payload);
    if (channel != CHANNEL_INPUT || io->input.length)
        return -EPROTO;
    if (payload.length == 0)
        supervise_end_input(io->run);
    return buf_add(&io->input, payload.data, payload.length);
}

static void feed(struct run_io *io)
{
    buf_remove(&io->input, 0, supervise_feed(io->run, io->input.data, io->input.length));
    if (io->input.length == 0)
        request_input(io);
}

static bool poll_once(struct run_io *io)
{
    if (io->outbox.length)
        check_client(io, send_some(io));
    struct pollfd waits[2 + SUPERVISE_WAITS] = {
        {io->client, (short)(POLLIN | (io->outbox.length ? POLLOUT : 0)), 0},
        {io->input.length ? io->run->sandbox.input : -1, POLLOUT, 0},
    };
    poll(waits, COUNT_OF(waits), supervise_prepare(io->run, io->outbox.length == 0, waits + 2));
    if (waits[0].revents & ~POLLOUT)
        check_client(io, read_client(io));
    if (waits[1].revents)
        feed(io);
    return supervise_react(io->run, waits + 2, io->quiet ? NULL : queue_output, io);
}

void run_supervise(struct run *run, struct run_client client, struct buf *unsent)
{
    struct run_io io = {.run = run, .client = client.socket, .quiet = client.captures};
    request_input(&io);
    while (!poll_once(&io))
        continue;
    buf_free(&io.input);
    *unsent = io.outbox;
}
