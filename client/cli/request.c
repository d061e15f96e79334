#include "client/cli/request.h"

#include "client/cli/show_status.h"
#include "client/cli/signals.h"
#include "client/cli/terminal.h"
#include "client/flows/project.h"
#include "fs/base/clock.h"
#include "fs/base/io.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>

#define ERASE_LINE "\r\033[K"

enum {
    FILE_COST = 16 * 1024 /* a file takes about as long to import as so many bytes */
};

/* The context of the callbacks. */
struct display {
    bool progress_shown;
    int64_t began; /* by clock_steady(): when the first progress came */
    struct buf *kept;
};

static void erase_progress(struct display *display)
{
    if (display->progress_shown) {
        fputs(ERASE_LINE, stderr);
        fflush(stderr);
    }
    display->progress_shown = false;
}

static double work_of(const json_t *progress, const char *files, const char *bytes)
{
    return (double)json_number(progress, files) * FILE_COST + (double)json_number(progress, bytes);
}

static void put_pace(const json_t *progress, int64_t elapsed)
{
    double seconds = (double)elapsed / (double)SECOND, done = work_of(progress, "files", "bytes");
    if (seconds < 0.5 || done <= 0)
        return;
    fprintf(stderr, ", %s/s",
            size_text((json_int_t)((double)json_number(progress, "bytes") / seconds)).text);
    double left = seconds * (work_of(progress, "total_files", "total") - done) / done;
    if (json_number(progress, "total_files"))
        fprintf(stderr, ", %s left", span_text((json_int_t)left + 1).text);
}

static void put_progress(const json_t *progress, int64_t elapsed)
{
    json_int_t total = json_number(progress, "total");
    if (json_object_get(progress, "attempts")) {
        fprintf(stderr, "%lld of %lld attempts have passed", json_number(progress, "attempts"),
                total);
        return;
    }
    if (json_object_get(progress, "files"))
        fprintf(stderr, "%lld files, ", json_number(progress, "files"));
    fputs(size_text(json_number(progress, "bytes")).text, stderr);
    if (total)
        fprintf(stderr, " of %s", size_text(total).text);
    put_pace(progress, elapsed);
}

static void show_event(void *context, const char *text)
{
    AUTO_JSON json_t *event = NULL;
    json_decode(text, strlen(text), &event);
    show_gap_at_once(json_text(event, "uncontrolled"));
    bool on_terminal = isatty(STDERR_FILENO);
    if (!on_terminal && !json_flag(event, "always"))
        return;
    if (json_text(event, "notice")) {
        fputs("snapfs: ", stderr);
        put_text(stderr, json_text(event, "notice"));
        fputs(on_terminal ? "\r\n" : "\n", stderr); /* a run may have made it raw */
    }
    if (json_number(event, "behind")) {
        erase_progress(context);
        remark_if_behind(field(event, "workspace"), json_number(event, "behind"));
        fputc('\r', stderr);
    }
    const json_t *progress = json_object_get(event, "progress");
    if (!progress || !is_capable_terminal(stderr))
        return;
    fputs(ERASE_LINE, stderr);
    struct display *display = context;
    if (json_text(progress, "line")) {
        put_text(stderr, json_text(progress, "line"));
        fputc('\n', stderr);
        return;
    }
    display->began = display->began ?: clock_steady();
    put_progress(progress, clock_steady() - display->began);
    fflush(stderr);
    display->progress_shown = true;
}

/* As after 2>&1. Two pipes would lose the order of what the command writes to them. */
static bool errors_go_with_output(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino &&
           (!S_ISCHR(output.st_mode) || isatty(STDOUT_FILENO));
}

static int describe_caller(const struct invocation *invocation, unsigned traits)
{
    AUTO_FREE char *directory = own_directory();
    TRY(json_put(invocation->request, "directory", json_bytes(directory)));
    if (traits & CAPTURES && invocation->json)
        TRY(json_put(invocation->request, "capture", json_true()));
    if (traits & MAY_BE_INTERACTIVE && !invocation->json && errors_go_with_output())
        TRY(json_put(invocation->request, "merge_errors", json_true()));
    return traits & SENDS_ENVIRONMENT
               ? json_put(invocation->request, "environment", own_environment())
               : 0;
}

static void on_tick(int signal)
{
    (void)signal;
}

/* Interrupts, every second, a write that makes no progress. */
static void start_ticking(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_sec = 1}, {.tv_sec = 1}}, NULL);
}

static bool is_asked_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT) ||
           sigismember(&pending, SIGHUP);
}

/* A client that is blocked on its output cannot forward a signal, so the signal ends the write. */
static int write_unless_ended(void *context, int fd, const char *bytes, size_t length)
{
    erase_progress(context);
    for (const char *end = bytes + length; bytes < end;) {
        ssize_t n = write(fd, bytes, (size_t)(end - bytes));
        if (n < 0 && errno == EAGAIN && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1) > 0)
            continue;
        if (n < 0 && (errno != EINTR || is_asked_to_end()))
            return last_error();
        bytes += n > 0 ? n : 0;
    }
    return 0;
}

static int perform(const struct invocation *invocation, unsigned traits, snapfs_taker *take,
                   struct buf *kept, json_t **answer)
{
    AUTO_CLIENT snapfs *client = NULL;
    TRY(describe_caller(invocation, traits));
    TRY(call_connect(0, &client, answer));

    AUTO(terminal_take_back) struct terminal_loan loan = {0};
    TRY(traits & MAY_BE_INTERACTIVE && !invocation->json ? terminal_lend(invocation->request, &loan)
                                                         : 0);
    AUTO_CLOSE int signals =
        traits & IS_RUN && traits & READS_INPUT ? catch_signals_for_run(loan.made) : -1;
    struct display display = {.kept = kept};
    struct snapfs_streams streams = {
        .size = sizeof(streams),
        .input = traits & READS_INPUT ? STDIN_FILENO : -1,
        .output = STDOUT_FILENO,
        .errors = STDERR_FILENO,
        .signals = signals,
        .event = isatty(STDERR_FILENO) || !invocation->json ? show_event : NULL,
        .context = &display,
        .take = signals >= 0 ? write_unless_ended : take,
        .cancel = -1,
    };
    if (signals >= 0)
        start_ticking();
    int r = call_client(client, json_incref(invocation->request), &streams, answer);
    if (r == 0)
        alarm(0);
    erase_progress(&display);
    return r;
}

int request_perform(const struct invocation *invocation, json_t **answer)
{
    return perform(invocation, invocation->command->traits, NULL, NULL, answer);
}

int request_refuse_options(const json_t *request, const char *const *names, const char *hint,
                           json_t **answer)
{
    for (; *names; names++)
        if (json_object_get(request, *names))
            return refuse(answer, -EINVAL, hint, "--%s cannot be used with %s", *names,
                          json_text(request, "verb"));
    return 0;
}

int request_import_if_new(const struct invocation *invocation, json_t **answer)
{
    const json_t *request = invocation->request;
    if (!(invocation->command->traits & IMPORTS) ||
        !(text_is(request, "workspace", ".") || text_is(request, "ref", ".") ||
          text_is(request, "on", ".")))
        return 0;
    struct display display = {0};
    struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
    streams.event = isatty(STDERR_FILENO) ? show_event : NULL;
    streams.context = &display;
    AUTO_FREE char *directory = own_directory();
    int imported = project_import_repository(directory, &streams, answer);
    erase_progress(&display);
    if (TRY(imported))
        remark("imported %s as %s, and tracking it from now on", field(*answer, "origin"),
               field(*answer, "workspace"));
    remark_notices(*answer);
    json_decref(STEAL(*answer));
    return 0;
}

/* The daemon takes one flag for --track and --no-track. */
static int request_with_tracking(const struct invocation *invocation, json_t *usual,
                                 json_t **answer)
{
    json_t *request = invocation->request;
    json_t *track = json_flag(request, "no_track") ? json_false() : usual;
    json_object_del(request, "no_track");
    return (track ? json_put(request, "track", track) : 0) ?: request_perform(invocation, answer);
}

int request_init(const struct invocation *invocation, json_t **answer)
{
    return request_with_tracking(invocation, json_true(), answer);
}

int request_config(const struct invocation *invocation, json_t **answer)
{
    return request_with_tracking(invocation, NULL, answer);
}

int request_run(const struct invocation *invocation, json_t **answer)
{
    if (json_object_del(invocation->request, "no_services") == 0)
        TRY(json_put(invocation->request, "services", json_false()));
    unsigned dropped = json_object_get(invocation->request, "until_fail") ? MAY_BE_INTERACTIVE : 0;
    return perform(invocation, invocation->command->traits & ~dropped, NULL, NULL, answer);
}

int request_replay(const struct invocation *invocation, json_t **answer)
{
    unsigned added =
        replay_is_session(invocation->request) ? READS_INPUT | IS_RUN | MAY_BE_INTERACTIVE : 0;
    return perform(invocation, invocation->command->traits | added, NULL, NULL, answer);
}

static int show_output(void *context, int fd, const char *bytes, size_t length)
{
    if (!isatty(fd))
        return write_all(fd, bytes, length);
    bool is_error = fd != STDOUT_FILENO;
    struct buf *pending = &((struct display *)context)->kept[is_error];
    TRY(buf_add(pending, bytes, length));
    put_finished_output(is_error ? stderr : stdout, pending);
    return 0;
}

int request_logs(const struct invocation *invocation, json_t **answer)
{
    struct buf pending[2] = {0};
    int r = perform(invocation, invocation->command->traits, show_output, pending, answer);
    for (size_t i = 0; i < COUNT_OF(pending); i++) {
        put_output(i ? stderr : stdout, buf_text(&pending[i]), pending[i].length);
        buf_free(&pending[i]);
    }
    return r;
}

static int keep_output(void *context, int fd, const char *bytes, size_t length)
{
    (void)fd;
    return buf_add(((struct display *)context)->kept, bytes, length);
}

int request_keeping_output(const struct invocation *invocation, struct buf *kept, json_t **answer)
{
    return perform(invocation, invocation->command->traits, keep_output, kept, answer);
}
