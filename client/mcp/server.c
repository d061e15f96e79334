/*
 * The main thread reads lines and writes every message. Each call of a tool has a thread of its
 * own, which touches nothing but its job and hands that back through a pipe, so there is no lock.
 */
#include "client/flows/foreign.h"
#include "client/mcp/hints.h"
#include "client/mcp/registry.h"
#include "client/mcp/rpc.h"
#include "fs/base/channel.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    LINE_LIMIT = 64 * 1024 * 1024,
    JOBS_LIMIT = 128, /* each takes a few descriptors */
    READ_SIZE = 64 * 1024,
    TICK_MS = 1000,
};

/* The replies to an array of messages, which only 2025-03-26 has, go out together. */
struct batch {
    json_t *replies;
    size_t holders;
};

struct job {
    struct job *next;
    json_t *request;
    struct batch *batch; /* or NULL */
    struct tool_call call;
    int outcome, done;
    pthread_t thread;
    int64_t started;
    json_int_t seconds_told;
    bool cancelled;
};

struct server {
    struct rpc_session session;
    struct job *jobs;
    size_t job_count;
    int finished[2];
    struct buf line;
    bool overlong; /* the rest of this line is dropped */
    bool reading, stopped;
    int failure; /* of the input or the output */
};

static void server_release(struct server *server)
{
    close_fd(&server->finished[0]);
    close_fd(&server->finished[1]);
    buf_free(&server->line);
}

static void cancel(struct job *job)
{
    job->cancelled = true;
    eventfd_write(job->call.cancel, 1);
}

/* Calls that end by themselves are still answered, so that requests can be piped in. */
static void stop_reading(struct server *server, bool cancel_all)
{
    server->reading = false;
    for (struct job *job = server->jobs; job; job = job->next)
        if (cancel_all || job->call.tool->traits & TOOL_WAITS)
            cancel(job);
}

static int write_line(json_t *message)
{
    AUTO_BUF struct buf text = {0};
    TRY(json_encode(message, &text) ?: buf_add(&text, "\n", 1));
    return write_all(STDOUT_FILENO, text.data, text.length);
}

/* Takes over the reference to `message`, which may be NULL. */
static void send_message(struct server *server, struct batch *batch, json_t *message)
{
    AUTO_JSON json_t *owned = message;
    if (!owned || server->failure)
        return;
    server->failure = batch ? json_push(batch->replies, STEAL(owned)) : write_line(owned);
    if (server->failure)
        stop_reading(server, true);
}

static void release_batch(struct server *server, struct batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (json_array_size(batch->replies))
        send_message(server, NULL, STEAL(batch->replies));
    json_decref(batch->replies);
    free(batch);
}

static void job_free(struct job *job)
{
    json_decref(job->request);
    json_decref(job->call.arguments);
    json_decref(job->call.answer);
    close_fd(&job->call.cancel);
    free(job);
}

static void *work(void *context)
{
    struct job *job = context;
    job->outcome = tool_perform(&job->call);
    hints_translate(&job->call);
    write_all(job->done, &context, sizeof(context));
    return NULL;
}

static int start_job(struct server *server, struct batch *batch, json_t *request,
                     const struct tool *tool)
{
    json_t *arguments = json_object_get(json_object_get(request, "params"), "arguments");
    struct job *job = malloc(sizeof(*job));
    if (!job)
        return -ENOMEM;
    *job = (struct job){.next = server->jobs,
                        .request = json_incref(request),
                        .batch = batch,
                        .call = {tool, server->session.settings,
                                 json_is_object(arguments) ? json_incref(arguments) : json_object(),
                                 .cancel = eventfd(0, EFD_CLOEXEC)},
                        .done = server->finished[1],
                        .started = clock_steady()};
    int r = job->call.cancel < 0 ? last_error() : -pthread_create(&job->thread, NULL, work, job);
    if (r < 0) {
        job_free(job);
        return r;
    }
    server->jobs = job;
    server->job_count++;
    if (batch)
        batch->holders++;
    return 0;
}

static void finish_job(struct server *server)
{
    void *handed;
    if (read_full(server->finished[0], &handed, sizeof(handed)) != sizeof(handed))
        return;
    struct job *job = handed, **link = &server->jobs;
    pthread_join(job->thread, NULL);
    while (*link && *link != job)
        link = &(*link)->next;
    *link = job->next;
    server->job_count--;
    if (!job->cancelled)
        send_message(server, job->batch,
                     rpc_tool_reply(job->request, job->outcome, job->call.answer));
    release_batch(server, job->batch);
    job_free(job);
}

static void take_message(struct server *server, struct batch *batch, json_t *message)
{
    for (struct job *job = server->jobs; job; job = job->next)
        if (json_equal(rpc_cancelled_id(message), json_object_get(job->request, "id")))
            cancel(job);
    const struct tool *tool = NULL;
    json_t *reply = rpc_answer(&server->session, message, &tool);
    int r = 0;
    if (tool && server->job_count == JOBS_LIMIT)
        reply = rpc_error(message, RPC_INTERNAL_ERROR,
                          "%d calls are in progress; wait for one to end", JOBS_LIMIT);
    else if (tool && (r = start_job(server, batch, message, tool)) < 0)
        reply = rpc_error(message, RPC_INTERNAL_ERROR, "cannot start the call: %s", error_text(r));
    send_message(server, batch, reply);
}

/* Without its request's id, a client would wait for an answer until it timed out. */
static json_t *refuse_line(struct buf *line, const json_error_t *problem)
{
    AUTO_JSON json_t *request =
        json_error_code(problem) == json_error_numeric_overflow
            ? foreign_parse(line->data, line->length, JSON_DECODE_INT_AS_REAL, NULL)
            : NULL;
    if (!json_object_get(request, "id"))
        return rpc_error(NULL, RPC_PARSE_ERROR, "the line is not JSON: %s", problem->text);
    const json_t *id = json_object_get(request, "id");
    if (json_is_real(id) && json_real_value(id) > -1e15 && json_real_value(id) < 1e15)
        json_put(request, "id", json_integer((json_int_t)json_real_value(id)));
    return rpc_error(request, RPC_INVALID_PARAMS, "an integer has more than 64 bits");
}

static void take_line(struct server *server, struct buf *line)
{
    if (strspn(buf_text(line), " \t\r") == line->length)
        return;
    json_error_t problem;
    AUTO_JSON json_t *message = foreign_parse(line->data, line->length, 0, &problem);
    struct batch *batch = json_array_size(message) ? malloc(sizeof(*batch)) : NULL;
    if (!message) {
        send_message(server, NULL, refuse_line(line, &problem));
    } else if (!batch) {
        take_message(server, NULL, message);
    } else {
        *batch = (struct batch){json_array(), 1};
        JSON_EACH (item, message)
            take_message(server, batch, item);
        release_batch(server, batch);
    }
}

static void extend_line(struct server *server, const char *bytes, size_t length)
{
    if (server->overlong ||
        (server->line.length + length <= LINE_LIMIT && buf_add(&server->line, bytes, length) == 0))
        return;
    server->overlong = true;
    buf_free(&server->line);
    send_message(
        server, NULL,
        rpc_error(NULL, RPC_INVALID_REQUEST, "a message may have %d bytes at most", LINE_LIMIT));
}

static void end_line(struct server *server)
{
    take_line(server, &server->line);
    buf_free(&server->line);
    server->overlong = false;
}

static void read_input(struct server *server)
{
    char chunk[READ_SIZE];
    ssize_t n = read(STDIN_FILENO, chunk, sizeof(chunk));
    if (n < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (n <= 0) {
        end_line(server);
        stop_reading(server, false);
        return;
    }
    for (const char *at = chunk, *end = chunk + n; at < end && server->reading;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        extend_line(server, at, (size_t)((newline ?: end) - at));
        if (newline)
            end_line(server);
        at = newline ? newline + 1 : end;
    }
}

/* Clients restart a call's timeout at each progress notification. */
static void send_progress(struct server *server)
{
    for (struct job *job = server->jobs; job; job = job->next) {
        json_int_t seconds = (clock_steady() - job->started) / SECOND;
        if (seconds > job->seconds_told && !job->cancelled)
            send_message(server, NULL, rpc_progress(job->request, job->seconds_told = seconds));
    }
}

static void poll_once(struct server *server)
{
    struct pollfd waits[] = {{server->reading ? STDIN_FILENO : -1, POLLIN, 0},
                             {server->finished[0], POLLIN, 0},
                             {server->stopped ? -1 : server->session.settings->stop, POLLIN, 0}};
    poll(waits, COUNT_OF(waits), server->jobs ? TICK_MS : -1);
    if (waits[0].revents)
        read_input(server);
    if (waits[1].revents)
        finish_job(server);
    if (waits[2].revents) {
        server->stopped = true;
        stop_reading(server, true);
    }
    send_progress(server);
}

int mcp_serve(const struct mcp_settings *settings, struct error *error)
{
    AUTO(server_release)
    struct server server = {
        .session = {.settings = settings}, .finished = {-1, -1}, .reading = true};
    json_prepare();
    call_sign_steps();
    TRY(make_pipe(&server.finished[0], &server.finished[1]));
    while (server.reading || server.jobs)
        poll_once(&server);
    return server.failure && server.failure != -EPIPE
               ? FAIL_ERRNO(error, server.failure, "cannot write to the client")
               : 0;
}
