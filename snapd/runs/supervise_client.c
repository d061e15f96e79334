/*
 * Supervising a run while carrying its streams to and from a client. Nothing here blocks on the
 * client: one that does not read holds up the command's output, but not its limits or a stop.
 * An attachable run has one client at a time, or none.
 */
#include "client/proto/wire.h"
#include "fs/base/clock.h"
#include "fs/base/phrase.h"
#include "snapd/runs/attach.h"
#include "snapd/runs/scrollback.h"
#include "snapd/runs/stages.h"
#include "snapd/runs/supervise.h"

#include <signal.h>
#include <sys/socket.h>

#define REDRAW_PAUSE (100 * MILLISECOND)

/* Ctrl-\, plain and in the two encodings of keys that a program can ask a terminal for. */
#define DETACH_KEYS "\034", "\033[92;5u", "\033[92;5:1u", "\033[92;133u", "\033[27;5;92~"

struct run_io {
    struct run *run;
    int client;        /* -1 once it has gone */
    bool quiet;        /* it gets no output */
    struct buf input;  /* one chunk that the command has yet to accept */
    struct buf outbox; /* frames that the client has yet to accept */

    /* For an attachable run. */
    struct attachment *attachment; /* or NULL */
    struct scrollback scrollback;
    int64_t resize_at; /* by clock_steady(), to the attachment's size; or 0 */
};

/* The message that a client sends for a signal, with the terminal's size if that has changed. */
struct signal_message {
    json_int_t signal, columns;
    struct optional_number rows;
};

static const struct schema signal_schema =
    SCHEMA(struct signal_message, FIELD(struct signal_message, signal),
           FIELD(struct signal_message, rows), FIELD(struct signal_message, columns));

static bool is_on_terminal(const struct run_io *io)
{
    return io->run->record.terminal.rows.is_set;
}

static bool is_interactive(const struct run_io *io)
{
    return io->attachment && io->attachment->terminal.wanted && is_on_terminal(io);
}

/* Gives the socket back to the thread that lent it. */
static void return_socket(struct run_io *io)
{
    AUTO_BUF struct buf modes = {0};
    if (!io->attachment)
        return;
    if (is_interactive(io) && scrollback_undo_modes(&io->scrollback, &modes) == 0 && modes.length)
        wire_frame(&io->outbox, CHANNEL_OUTPUT, modes.data, modes.length);
    io->attachment->unsent = io->outbox;
    io->outbox = (struct buf){0};
    io->client = -1;
    io->resize_at = 0;
    attachment_end(io->run, STEAL(io->attachment));
}

/* No more can come through a pipe, unless another client has taken over. */
static void detach(struct run_io *io)
{
    return_socket(io);
    if (!is_on_terminal(io))
        supervise_end_input(io->run);
}

/* Only an attachable run outlives the client that waits for it. */
static void check_client(struct run_io *io, int result)
{
    if (result < 0 && io->client >= 0) {
        shutdown(io->client, SHUT_RD);
        io->client = -1;
        buf_resize(&io->outbox, 0);
        if (io->attachment)
            detach(io);
        else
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

static void queue_output(void *context, enum stream stream, const char *bytes, size_t length)
{
    struct run_io *io = context;
    if (io->run->record.attachable)
        scrollback_add(&io->scrollback, bytes, length);
    if (!io->quiet)
        queue_frame(io, stream == STREAM_OUTPUT ? CHANNEL_OUTPUT : CHANNEL_ERRORS, bytes, length);
}

static int send_some(struct run_io *io)
{
    ssize_t n = send(io->client, io->outbox.data, io->outbox.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (n > 0)
        buf_remove(&io->outbox, 0, (size_t)n);
    return n < 0 && errno != EAGAIN ? last_error() : 0;
}

static int pass_signal(struct run_io *io, const struct buf *text)
{
    AUTO_JSON json_t *json = NULL;
    struct signal_message message = {0};
    TRY(json_decode(text->data, text->length, &json));
    TRY(schema_decode(&signal_schema, json, 0, &message));
    if (message.signal <= 0 || message.signal >= NSIG)
        return -EPROTO;
    if (message.rows.is_set) {
        io->resize_at = 0;
        sandbox_resize(&io->run->sandbox, (uint16_t)message.rows.value, (uint16_t)message.columns);
    } else if (io->attachment &&
               (message.signal == SIGHUP || (message.signal == SIGTERM && is_interactive(io)))) {
        detach(io);
    } else {
        sandbox_signal(&io->run->sandbox, (int)message.signal);
    }
    return 0;
}

/* Cuts the input at the key, if it has that. A terminal's input ends only when it is closed. */
static bool asks_to_detach(struct buf *input)
{
    for (const char *const *key = STRING_LIST(DETACH_KEYS); input->length && *key; key++) {
        const char *found = memmem(input->data, input->length, *key, strlen(*key));
        if (found) {
            buf_resize(input, (size_t)(found - input->data));
            return true;
        }
    }
    return !input->length;
}

static int read_client(struct run_io *io)
{
    AUTO_BUF struct buf payload = {0};
    int channel = TRY(wire_receive(io->client, &payload));
    if (channel == CHANNEL_MESSAGE)
        return pass_signal(io, &payload);
    if (channel != CHANNEL_INPUT || io->input.length)
        return -EPROTO;
    if (is_interactive(io) && asks_to_detach(&payload))
        detach(io);
    else if (payload.length == 0 && !(io->attachment && is_on_terminal(io)))
        supervise_end_input(io->run);
    return buf_add(&io->input, payload.data, payload.length);
}

static void feed(struct run_io *io)
{
    buf_remove(&io->input, 0, supervise_feed(io->run, io->input.data, io->input.length));
    if (io->input.length == 0)
        request_input(io);
}

/* To make a program draw its whole screen again, this gives it a wrong width for a moment. */
static void fit_terminal(struct run_io *io, bool redraws)
{
    const struct terminal *terminal = &io->attachment->terminal;
    if (terminal->columns)
        sandbox_resize(&io->run->sandbox, terminal->rows, terminal->columns - redraws);
    io->resize_at = redraws ? clock_steady() + REDRAW_PAUSE : 0;
}

/* The newest client wins, as the last one's connection may be dead. SIGCONT undoes a Ctrl-Z. */
static void attach_client(struct run_io *io, struct attachment *attachment)
{
    AUTO_BUF struct buf seen = {0};
    if (!attachment)
        return;
    return_socket(io);
    io->attachment = attachment;
    io->client = attachment->client.socket;
    io->quiet = attachment->client.captures;
    if (!io->quiet && scrollback_replay(&io->scrollback, &seen) == 0 && seen.length)
        queue_frame(io, CHANNEL_OUTPUT, seen.data, seen.length);
    if (is_interactive(io))
        fit_terminal(io, io->scrollback.is_cut);
    if (is_interactive(io) && seen.length)
        sandbox_signal(&io->run->sandbox, SIGCONT);
    if (!io->input.length && io->run->sandbox.input >= 0)
        request_input(io);
}

static void tell_gap(struct run_io *io, const char *name)
{
    struct phrase message = phrase("{\"uncontrolled\": \"%s\"}", name);
    queue_frame(io, CHANNEL_MESSAGE, message.text, strlen(message.text));
}

static bool poll_once(struct run_io *io)
{
    for (const char *gap; io->run->recording && (gap = recording_next_gap(io->run->recording));)
        tell_gap(io, gap);
    if (io->outbox.length)
        check_client(io, send_some(io));
    if (io->resize_at && clock_steady() >= io->resize_at)
        fit_terminal(io, false);
    struct pollfd waits[3 + SUPERVISE_WAITS] = {
        {io->client, (short)(POLLIN | (io->outbox.length ? POLLOUT : 0)), 0},
        {io->input.length ? io->run->sandbox.input : -1, POLLOUT, 0},
        {io->run->attach_event, POLLIN, 0},
    };
    poll(waits, COUNT_OF(waits), supervise_prepare(io->run, io->outbox.length == 0, waits + 3));
    if (waits[0].revents & ~POLLOUT)
        check_client(io, read_client(io));
    if (waits[1].revents)
        feed(io);
    if (waits[2].revents)
        attach_client(io, attachment_take(io->run, false));
    return supervise_react(io->run, waits + 3, queue_output, io);
}

void run_supervise(struct run *run, struct run_client client, struct buf *unsent)
{
    struct run_io io = {.run = run, .client = client.socket, .quiet = client.captures};
    if (run->recording && run->record.with_services)
        tell_gap(&io, "services");
    request_input(&io);
    while (!poll_once(&io))
        continue;
    buf_free(&io.input);
    *unsent = io.outbox;
}

void run_supervise_attachable(struct run *run)
{
    struct run_io io = {.run = run, .client = -1};
    attach_client(&io, attachment_take(run, false));
    while (!poll_once(&io))
        continue;
    attachment_end(run, attachment_take(run, true));
    return_socket(&io);
    buf_free(&io.input);
    buf_free(&io.outbox);
    scrollback_release(&io.scrollback);
}
