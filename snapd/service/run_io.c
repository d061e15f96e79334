/*
 * While the run lives, nothing here waits for the client: one that does not read holds back the
 * command's output, but neither its limits nor whoever wants to stop it.
 */
#include "snapd/service/run_io.h"

#include "client/proto/wire.h"
#include "fs/base/io.h"
#include "snapd/runs/supervise.h"

#include <signal.h>
#include <sys/socket.h>

struct run_io {
    struct run *run;
    int client; /* -1 once it has gone */
    bool quiet;
    struct buf input;  /* one chunk, on its way */
    struct buf outbox; /* frames, on theirs */
};

static void run_io_release(struct run_io *io)
{
    buf_free(&io->input);
    buf_free(&io->outbox);
}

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

static void post(struct run_io *io, enum channel channel, const char *bytes, size_t length)
{
    if (io->client >= 0)
        check_client(io, wire_frame(&io->outbox, channel, bytes, length));
}

static void request_input(struct run_io *io)
{
    post(io, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT));
}

static void post_output(void *io, enum stream stream, const char *bytes, size_t length)
{
    post(io, stream == STREAM_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS, bytes, length);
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
    AUTO_JSON json_t *message = NULL;
    TRY(json_decode(text->data, text->length, &message));
    json_int_t signal = json_number(message, "signal");
    if (signal <= 0 || signal >= NSIG)
        return -EPROTO;
    if (json_object_get(message, "rows"))
        sandbox_resize(&io->run->sandbox, (uint16_t)json_number(message, "rows"),
                       (uint16_t)json_number(message, "columns"));
    else
        sandbox_signal(&io->run->sandbox, (int)signal);
    return 0;
}

static int hear_client(struct run_io *io)
{
    AUTO_BUF struct buf payload = {0};
    int channel = wire_receive(io->client, &payload);
    TRY(channel);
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

static bool take_turn(struct run_io *io)
{
    if (io->outbox.length)
        check_client(io, send_some(io));
    struct pollfd waits[2 + SUPERVISE_WAITS] = {
        {io->client, (short)(POLLIN | (io->outbox.length ? POLLOUT : 0)), 0},
        {io->input.length ? io->run->sandbox.input : -1, POLLOUT, 0},
    };
    poll(waits, COUNT_OF(waits), supervise_prepare(io->run, io->outbox.length == 0, waits + 2));
    if (waits[0].revents & ~POLLOUT)
        check_client(io, hear_client(io));
    if (waits[1].revents)
        feed(io);
    return supervise_react(io->run, waits + 2, io->quiet ? NULL : post_output, io);
}

int run_io_relay(struct run *run, int client, bool quiet, struct error *error)
{
    AUTO(run_io_release) struct run_io io = {.run = run, .client = client, .quiet = quiet};
    request_input(&io);
    while (!take_turn(&io))
        continue;
    int r = run_finish(run, error);
    return write_all(client, io.outbox.data, io.outbox.length) < 0 ? -ECONNRESET : r;
}
