/* Sending an invocation to the daemon, through libsnapfs. */
#include "client/cli/terminal.h"
#include "client/lib/snapfs.h"
#include "client/proto/wire.h"
#include "fs/base/io.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define ERASE_LINE "\r\033[K"

DEFINE_CLEANUP(snapfs, snapfs_close)

/* Takes over `text`, which is a result if `outcome` is 0. */
static int decode_answer(int outcome, char *text, json_t **answer)
{
    AUTO_FREE char *owned = text;
    return owned && json_decode(owned, strlen(owned), answer) == 0 && outcome == 0 ? 0 : -1;
}

static int send_request(snapfs *client, json_t *request, const struct snapfs_streams *streams,
                        json_t **answer)
{
    AUTO_BUF struct buf text = {0};
    char *reply = NULL;
    int r = json_encode(request, &text) ?: snapfs_request(client, text.data, streams, &reply);
    return decode_answer(r, reply, answer);
}

static void show_event(void *shown, const char *text)
{
    AUTO_JSON json_t *event = NULL;
    json_decode(text, strlen(text), &event);
    if (json_text(event, "notice")) {
        fputs("snapfs: ", stderr);
        put_text(stderr, json_text(event, "notice"));
        fputs("\r\n", stderr); /* the terminal may be lent to a run, and raw */
    }
    const json_t *progress = json_object_get(event, "progress");
    if (!progress)
        return;
    fputs(ERASE_LINE, stderr);
    if (json_object_get(progress, "files"))
        fprintf(stderr, "%lld files, ", json_number(progress, "files"));
    fputs(size_text(json_number(progress, "bytes")).text, stderr);
    if (json_number(progress, "total"))
        fprintf(stderr, " of %s", size_text(json_number(progress, "total")).text);
    fflush(stderr);
    *(bool *)shown = true;
}

/* As after 2>&1. Two pipes would lose the order of what the command writes to them. */
static bool errors_go_with_output(void)
{
    struct stat output, errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino &&
           (!S_ISCHR(output.st_mode) || isatty(STDOUT_FILENO));
}

static int describe_caller(const struct invocation *invocation)
{
    unsigned traits = invocation->command->traits;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    TRY(json_put(invocation->request, "directory", json_bytes(directory)));
    if (traits & CAPTURES)
        TRY(json_put(invocation->request, "capture", json_boolean(invocation->json)));
    if (traits & MAY_BE_INTERACTIVE && !invocation->json && errors_go_with_output())
        TRY(json_put(invocation->request, "merge_errors", json_true()));
    if (!(traits & SENDS_ENVIRONMENT))
        return 0;
    AUTO_JSON json_t *environment = json_array();
    for (char **variable = environ; *variable; variable++)
        TRY(json_push(environment, json_bytes(*variable)));
    return json_put(invocation->request, "environment", STEAL(environment));
}

/* A signal that our own caller ignores, as nohup does, is not passed on either. */
static int catch_signals(bool terminal)
{
    static const int passed[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(passed); i++) {
        struct sigaction action;
        if (sigaction(passed[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, passed[i]);
    }
    if (terminal)
        sigaddset(&set, SIGWINCH);
    signal(SIGTTIN, SIG_IGN); /* in the background, the terminal reads as empty */
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd >= 0)
        sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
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

/* A client whose output nobody reads passes no signal on, so it gives up instead. */
static int write_unless_ended(void *context, int fd, const char *bytes, size_t length)
{
    (void)context;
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

static int perform(const struct invocation *invocation, snapfs_taker *take, json_t **answer)
{
    AUTO(snapfs_closep) snapfs *client = NULL;
    char *problem = NULL;
    if (describe_caller(invocation) < 0 || snapfs_connect(NULL, 0, &client, &problem) < 0)
        return decode_answer(-1, problem, answer);

    unsigned traits = invocation->command->traits;
    AUTO(terminal_take_back) struct terminal_loan loan = {0};
    TRY(traits & MAY_BE_INTERACTIVE && !invocation->json ? terminal_lend(invocation->request, &loan)
                                                         : 0);
    AUTO_CLOSE int signals =
        traits & IS_RUN && traits & READS_INPUT ? catch_signals(loan.made) : -1;
    bool progress_shown = false;
    struct snapfs_streams streams = {
        .size = sizeof(streams),
        .input = traits & READS_INPUT ? STDIN_FILENO : -1,
        .output = STDOUT_FILENO,
        .errors = STDERR_FILENO,
        .signals = signals,
        .event = isatty(STDERR_FILENO) ? show_event : NULL,
        .context = &progress_shown,
        .take = signals >= 0 ? write_unless_ended : take,
        .cancel = -1,
    };
    if (signals >= 0)
        start_ticking();
    int r = send_request(client, invocation->request, &streams, answer);
    if (r == 0)
        alarm(0);
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    return r;
}

int request_perform(const struct invocation *invocation, json_t **answer)
{
    return perform(invocation, NULL, answer);
}

static int show_output(void *context, int fd, const char *bytes, size_t length)
{
    (void)context;
    if (!isatty(fd))
        return write_all(fd, bytes, length);
    terminal_show_escaped(fd == STDOUT_FILENO ? stdout : stderr, bytes, length);
    return 0;
}

int request_logs(const struct invocation *invocation, json_t **answer)
{
    return perform(invocation, show_output, answer);
}

static int ask(snapfs *client, const char *verb, json_t **answer)
{
    AUTO_JSON json_t *request = json_pack("{s:s}", "verb", verb);
    return send_request(client, request, NULL, answer);
}

static json_t *not_running(void)
{
    return json_pack("{s:b, s:n}", "running", false, "pid");
}

/* Returns when the process has ended, and with it every mount. */
static int stop_daemon(snapfs *client, json_t **answer)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, (pid_t)json_number(*answer, "pid"), 0);
    json_decref(STEAL(*answer));
    TRY(ask(client, "shutdown", answer));
    while (process >= 0 && poll(&(struct pollfd){process, POLLIN, 0}, 1, -1) < 0 && errno == EINTR)
        continue;
    json_decref(*answer);
    *answer = not_running();
    return 0;
}

int request_daemon(const struct invocation *invocation, json_t **answer)
{
    const char *action = json_text(invocation->request, "action");
    bool start = strcmp(action, "start") == 0, stop = strcmp(action, "stop") == 0;
    if (!start && !stop && strcmp(action, "status") != 0) {
        struct error error;
        *answer = wire_error(FAIL_HINT(&error, -EINVAL, "write start, stop or status",
                                       "the daemon has no action \"%s\"", action),
                             &error);
        return -1;
    }
    AUTO(snapfs_closep) snapfs *client = NULL;
    char *problem = NULL;
    int r = snapfs_connect(NULL, start ? 0 : SNAPFS_NO_START, &client, &problem);
    if (r == -ECONNREFUSED && !start) {
        free(problem);
        *answer = not_running();
        return 0;
    }
    if (r < 0)
        return decode_answer(r, problem, answer);
    TRY(ask(client, "status", answer));
    return stop ? stop_daemon(client, answer) : 0;
}
