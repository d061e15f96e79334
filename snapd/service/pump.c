/*
 * While the run lives, nothing here waits for the client: one that does not read holds back the
 * command's output, but neither its limits nor whoever wants to stop it.
 */
#include "snapd/service/pump.h"

#include "client/proto/wire.h"
#include "fs/base/io.h"
#include "snapd/runs/attend.h"

#include <signal.h>
#include <sys/socket.h>

struct pump {
    struct run *run;
    int client; /* -1 once it has gone */
    bool quiet;
    struct buf input;  /* one chunk, on its way */
    struct buf outbox; /* frames, on theirs */
};

static void pump_release(struct pump *pump)
{
    buf_free(&pump->input);
    buf_free(&pump->outbox);
}

/* A run does not outlive the client that waits for it. */
static void check_client(struct pump *pump, int result)
{
    if (result < 0 && pump->client >= 0) {
        shutdown(pump->client, SHUT_RD);
        pump->client = -1;
        buf_resize(&pump->outbox, 0);
        sandbox_stop(&pump->run->sandbox);
    }
}

static void post(struct pump *pump, enum channel channel, const char *bytes, size_t length)
{
    if (pump->client >= 0)
        check_client(pump, wire_frame(&pump->outbox, channel, bytes, length));
}

static void ask_for_more(struct pump *pump)
{
    post(pump, CHANNEL_MESSAGE, WANT_INPUT, strlen(WANT_INPUT));
}

static void post_output(void *pump, enum stream stream, const char *bytes, size_t length)
{
    post(pump, stream == STREAM_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS, bytes, length);
}

static int send_some(struct pump *pump)
{
    ssize_t n =
        send(pump->client, pump->outbox.data, pump->outbox.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n > 0)
        buf_remove(&pump->outbox, 0, (size_t)n);
    return n < 0 && errno != EAGAIN ? last_error() : 0;
}

static int pass_signal(const struct pump *pump, const struct buf *text)
{
    AUTO_JSON json_t *message = NULL;
    TRY(json_decode(text->data, text->length, &message));
    json_int_t signal = json_number(message, "signal");
    if (signal <= 0 || signal >= NSIG)
        return -EPROTO;
    if (json_object_get(message, "rows"))
        sandbox_resize(&pump->run->sandbox, (uint16_t)json_number(message, "rows"),
                       (uint16_t)json_number(message, "columns"));
    else
        sandbox_signal(&pump->run->sandbox, (int)signal);
    return 0;
}

static int hear_client(struct pump *pump)
{
    AUTO_BUF struct buf payload = {0};
    int channel = wire_receive(pump->client, &payload);
    TRY(channel);
    if (channel == CHANNEL_MESSAGE)
        return pass_signal(pump, &payload);
    if (channel != CHANNEL_INPUT || pump->input.length)
        return -EPROTO;
    if (payload.length == 0)
        attend_end_input(pump->run);
    return buf_add(&pump->input, payload.data, payload.length);
}

static void feed(struct pump *pump)
{
    buf_remove(&pump->input, 0, attend_feed(pump->run, pump->input.data, pump->input.length));
    if (pump->input.length == 0)
        ask_for_more(pump);
}

static bool take_turn(struct pump *pump)
{
    if (pump->outbox.length)
        check_client(pump, send_some(pump));
    struct pollfd waits[2 + ATTEND_WAITS] = {
        {pump->client, (short)(POLLIN | (pump->outbox.length ? POLLOUT : 0)), 0},
        {pump->input.length ? pump->run->sandbox.input : -1, POLLOUT, 0},
    };
    poll(waits, COUNT_OF(waits), attend_prepare(pump->run, pump->outbox.length == 0, waits + 2));
    if (waits[0].revents & ~POLLOUT)
        check_client(pump, hear_client(pump));
    if (waits[1].revents)
        feed(pump);
    return attend_react(pump->run, waits + 2, pump->quiet ? NULL : post_output, pump);
}

int pump_run(struct run *run, int client, bool quiet, struct error *error)
{
    AUTO(pump_release) struct pump pump = {.run = run, .client = client, .quiet = quiet};
    ask_for_more(&pump);
    while (!take_turn(&pump))
        continue;
    int r = run_finish(run, error);
    return write_all(client, pump.outbox.data, pump.outbox.length) < 0 ? -ECONNRESET : r;
}
