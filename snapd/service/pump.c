#include "snapd/service/pump.h"

#include "snapd/history/files.h"
#include "snapd/history/run.h"
#include "snapd/service/call.h"
#include "snapd/service/capture.h"

#include <poll.h>
#include <signal.h>

/* Carries a run's streams between its sandbox and its client. */
struct pump {
    struct sandbox *sandbox;
    int client; /* -1 once it has gone */
    bool capture;
    struct capture output, errors;
    struct buf input; /* one chunk, on its way */
    size_t input_sent;
};

static void pump_release(struct pump *pump)
{
    buf_free(&pump->output.bytes);
    buf_free(&pump->errors.bytes);
    buf_free(&pump->input);
}

/* A run does not outlive the client that waits for it. */
static void check_client(struct pump *pump, int result)
{
    if (result < 0) {
        pump->client = -1;
        sandbox_kill(pump->sandbox);
    }
}

static int pass_signal(const struct pump *pump, const struct buf *text)
{
    AUTO_JSON json_t *message = NULL;
    TRY(json_decode(text->data, text->length, &message));
    json_int_t signal = json_number(message, "signal");
    if (signal <= 0 || signal >= NSIG)
        return -EPROTO;
    sandbox_signal(pump->sandbox, (int)signal);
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
        close_fd(&pump->sandbox->input);
    return buf_add(&pump->input, payload.data, payload.length);
}

static void feed(struct pump *pump)
{
    ssize_t n = write(pump->sandbox->input, pump->input.data + pump->input_sent,
                      pump->input.length - pump->input_sent);
    if (n < 0 && errno != EAGAIN && errno != EINTR)
        close_fd(&pump->sandbox->input);
    if (n < 0 || (pump->input_sent += (size_t)n) < pump->input.length)
        return;
    buf_resize(&pump->input, 0);
    pump->input_sent = 0;
    if (pump->client >= 0)
        check_client(pump, ask_for_input(pump->client));
}

static void drain(struct pump *pump, int *fd, enum channel channel, struct capture *capture)
{
    char chunk[STREAM_CHUNK];
    ssize_t n = read(*fd, chunk, sizeof(chunk));
    if (n == 0 || (n < 0 && errno != EINTR))
        close_fd(fd);
    else if (n > 0 && pump->capture)
        capture->truncated |= capture_add(capture, chunk, (size_t)n) < 0;
    else if (n > 0 && pump->client >= 0)
        check_client(pump, wire_send(pump->client, channel, chunk, (size_t)n));
}

/* The control socket becomes readable when init is done, even if the output ended long before. */
static void pump_run(struct pump *pump)
{
    struct sandbox *sandbox = pump->sandbox;
    check_client(pump, ask_for_input(pump->client));
    for (int control = sandbox->control;
         control >= 0 || sandbox->output >= 0 || sandbox->errors >= 0;) {
        struct pollfd waits[] = {
            {sandbox->output, POLLIN, 0},
            {sandbox->errors, POLLIN, 0},
            {pump->input.length ? sandbox->input : -1, POLLOUT, 0},
            {pump->client, POLLIN, 0},
            {control, POLLIN, 0},
        };
        poll(waits, COUNT_OF(waits), -1);
        if (waits[0].revents)
            drain(pump, &sandbox->output, CHANNEL_OUTPUT, &pump->output);
        if (waits[1].revents)
            drain(pump, &sandbox->errors, CHANNEL_ERRORS, &pump->errors);
        if (waits[2].revents)
            feed(pump);
        if (waits[3].revents && pump->client >= 0)
            check_client(pump, hear_client(pump));
        if (waits[4].revents)
            control = -1;
    }
}

int handle_run(struct call *call)
{
    struct run *run;
    TRY(run_start(&call->caller, json_text(call->request, "workspace"),
                  json_object_get(call->request, "command"), call->request, &run));
    AUTO(pump_release)
    struct pump pump = {.sandbox = &run->sandbox,
                        .client = call->socket,
                        .capture = json_flag(call->request, "capture")};
    pump_run(&pump);
    TRY(run_finish(run, &call->result, call->caller.error));
    TRY(json_put(call->result, "stdout", capture_finish(&pump.output)));
    TRY(json_put(call->result, "stderr", capture_finish(&pump.errors)));
    return json_put(call->result, "truncated",
                    json_boolean(pump.output.truncated || pump.errors.truncated));
}
