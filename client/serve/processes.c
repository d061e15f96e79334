#include "client/serve/processes.h"

#include "client/serve/daemon.h"
#include "client/serve/encoding.h"
#include "client/serve/process_events.h"
#include "client/serve/rpc.h"
#include "fs/base/io.h"
#include "fs/base/thread.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#define KILL_PATIENCE (2 * SECOND)

void process_release(struct process *process)
{
    if (--process->references)
        return;
    int *fds[] = {&process->input, &process->their_input, &process->terminal, &process->signals[0],
                  &process->signals[1]};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close_fd(fds[i]);
    json_decref(process->description);
    json_decref(process->run);
    events_release(process->events);
    sandbox_release(process->sandbox);
    free(process);
}

struct process *process_find(struct sandbox *sandbox, json_int_t pid, const char *tag)
{
    GUARD(&sandboxes_lock);
    for (struct process *process = sandbox->processes; process; process = process->next) {
        if (process->pid &&
            (tag ? text_is(process->description, "tag", tag) : process->pid == pid)) {
            process->references++;
            return process;
        }
    }
    return NULL;
}

json_t *processes_describe(const struct sandbox *sandbox)
{
    GUARD(&sandboxes_lock);
    AUTO_JSON json_t *list = json_array();
    for (const struct process *process = sandbox->processes; process; process = process->next) {
        AUTO_JSON json_t *info = json_deep_copy(process->description);
        if (process->pid && (json_put(info, "pid", json_integer(process->pid)) < 0 ||
                             json_array_insert(list, 0, info) < 0))
            return NULL;
    }
    return STEAL(list);
}

static int take_output(void *context, int fd, const char *bytes, size_t length)
{
    struct process *process = context;
    AUTO_BUF struct buf text = {0};
    TRY(base64_add(&text, bytes, length));
    const char *stream = process->terminal >= 0 ? "pty" : fd == STDOUT_FILENO ? "stdout" : "stderr";
    return events_publish(
        process->events, "data",
        json_pack("{s:o}", stream, json_stringn_nocheck(buf_text(&text), text.length)));
}

static void note_start(struct process *process, const json_t *started)
{
    GUARD(&sandboxes_lock);
    process->pid = (int)json_number(started, "pid");
    process->run_id = phrase("%s", json_text(started, "run") ?: "");
}

static int send_signal(const struct process *process, int signal, struct error *error)
{
    return daemon_ask(json_pack("{s:s, s:s, s:s}", "verb", "kill", "run", process->run_id.text,
                                "signal", phrase("%d", signal).text),
                      NULL, error);
}

static void take_message(void *context, const char *text)
{
    struct process *process = context;
    AUTO_JSON json_t *message = json_loads(text, 0, NULL);
    const json_t *started = json_object_get(message, "started");
    if (!started)
        return;
    note_start(process, started);
    events_publish(process->events, "start", json_pack("{s:i}", "pid", process->pid));
    /* A pause may have come too early to stop it. */
    if (!sandbox_is_running(process->sandbox))
        send_signal(process, SIGKILL, &(struct error){0});
}

static json_t *describe_ending(const json_t *run)
{
    json_int_t code = json_number(run, "exit"), signal = json_number(run, "signal");
    bool exited = text_is(run, "reason", "exit");
    struct phrase status =
        exited ? phrase("exit status %lld", code)
        : text_is(run, "reason", "memory")
            ? phrase("signal: killed (the sandbox ran out of memory)")
            : phrase("signal: %s", sigdescr_np((int)signal ?: SIGKILL) ?: "unknown");
    if (!exited)
        status.text[strlen("signal: ")] = (char)tolower(status.text[strlen("signal: ")]);
    return json_pack("{s:I, s:b, s:s, s:s*}", "exitCode", exited ? code : -1, "exited", exited,
                     "status", status.text, "error", exited && !code ? NULL : status.text);
}

/* If its sandbox has gone, there are none: the SDKs tell that by a stream that is cut off. */
static int make_last_events(const struct process *process, int result, const json_t *answer,
                            struct buf *out)
{
    struct error error = {0};
    if (!sandbox_is_running(process->sandbox) && process->pid && !text_is(answer, "reason", "exit"))
        return 0;
    if (result < 0 && sandbox_check(process->sandbox, &error) < 0)
        return rpc_add_end(out, NOT_RUNNING, &error);
    if (result < 0) {
        result = daemon_failure(answer, &error);
        return rpc_add_end(out, result == -ENOENT ? -EINVAL : result, &error);
    }
    if (text_is(answer, "reason", "timeout"))
        return rpc_add_end(out, FAIL(&error, -ETIME, "the command timed out"), &error);
    return event_add(out, "end", describe_ending(answer)) ?: rpc_add_end(out, 0, NULL);
}

static void unlist(struct process *process)
{
    GUARD(&sandboxes_lock);
    process->sandbox->lingering++;
    struct process **at = &process->sandbox->processes;
    while (*at != process)
        at = &(*at)->next;
    *at = process->next;
}

static void *supervise(void *context)
{
    AUTO_PROCESS struct process *process = context;
    AUTO_JSON json_t *answer = NULL;
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.input = process->their_input;
    streams.output = process->terminal >= 0 ? process->terminal : STDOUT_FILENO;
    streams.signals = process->signals[0];
    streams.event = take_message;
    streams.take = take_output;
    streams.context = process;
    int r = call_daemon(STEAL(process->run), &streams, &answer);
    close_fd(&process->their_input);
    unlist(process);
    struct buf last = {0};
    if (make_last_events(process, r, answer, &last) < 0)
        buf_free(&last);
    events_end(process->events, last);
    return NULL;
}

int process_follow(struct request *request, struct process *process)
{
    TRY(event_add(&request->pending, "start", json_pack("{s:i}", "pid", process->pid)));
    return events_subscribe(request, process->events) ?: events_reply(request);
}

static int open_streams(struct process *process, const struct process_wish *wish)
{
    int pair[2];
    if (!wish->has_input && !wish->has_terminal)
        return 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return last_error();
    process->input = pair[0];
    process->their_input = pair[1];
    if (!wish->has_terminal)
        return 0;
    if ((process->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        pipe2(process->signals, O_CLOEXEC | O_NONBLOCK) < 0)
        return last_error();
    return json_object_update_new(process->run,
                                  json_pack("{s:b, s:i, s:i}", "terminal", true, "rows",
                                            wish->size.rows, "columns", wish->size.columns)) < 0
               ? -ENOMEM
               : 0;
}

static int start_listed(struct process *process)
{
    GUARD(&sandboxes_lock);
    size_t count = process->sandbox->lingering;
    for (const struct process *other = process->sandbox->processes; other; other = other->next)
        count++;
    if (count >= PROCESSES_MAX)
        return OVER_LIMIT;
    TRY(thread_start_detached(supervise, process));
    process->references++;
    process->next = process->sandbox->processes;
    process->sandbox->processes = process;
    return 0;
}

static int recount_lingering(struct sandbox *sandbox, struct error *error)
{
    AUTO_JSON json_t *runs = NULL;
    TRY(sandbox_list_runs(sandbox, &runs, error));
    GUARD(&sandboxes_lock);
    sandbox->lingering = 0;
    JSON_EACH (run, runs)
        sandbox->lingering += !text_is(run, "reason", "running");
    return 0;
}

/* A command that has left processes behind is still a live run, and so still counts. */
static int start_within_limit(struct process *process, struct error *error)
{
    int r = start_listed(process);
    if (r == OVER_LIMIT)
        r = recount_lingering(process->sandbox, error) ?: start_listed(process);
    return r == OVER_LIMIT
               ? FAIL(error, r, "the sandbox has reached its limit of %d running commands",
                      PROCESSES_MAX)
               : r;
}

int process_launch(struct request *request, const struct process_wish *wish)
{
    AUTO_PROCESS struct process *process = malloc(sizeof(*process));
    if (!process)
        return -ENOMEM;
    *process = (struct process){.sandbox = sandbox_hold(request->sandbox),
                                .description = json_deep_copy(wish->description),
                                .run = json_deep_copy(wish->run),
                                .input = -1,
                                .their_input = -1,
                                .terminal = -1,
                                .signals = {-1, -1},
                                .references = 1,
                                .events = events_new()};
    TRY(process->events ? 0 : -ENOMEM);
    TRY(json_put(process->run, "announce", json_true()) ?: open_streams(process, wish));
    TRY(events_subscribe(request, process->events) ?: start_within_limit(process, &request->error));
    return events_reply(request);
}

int process_resize(struct process *process, struct terminal_size size)
{
    struct winsize window = {.ws_row = (uint16_t)size.rows, .ws_col = (uint16_t)size.columns};
    struct signalfd_siginfo signal = {.ssi_signo = SIGWINCH};
    return ioctl(process->terminal, TIOCSWINSZ, &window) < 0
               ? last_error()
               : write_all(process->signals[1], &signal, sizeof(signal));
}

/* The daemon is asked directly, as the thread may be waiting for a subscriber. */
int process_signal(struct process *process, int signal, struct error *error)
{
    TRY(send_signal(process, signal, error));
    if (signal == SIGKILL)
        events_await_end(process->events, KILL_PATIENCE);
    return 0;
}
