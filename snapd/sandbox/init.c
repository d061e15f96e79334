/*
 * snapfs-init: PID 1 of a sandbox. It starts the command, reaps orphans, passes signals on, and
 * keeps the time limit, which therefore holds even while the daemon waits for a slow client. When
 * it exits, the kernel ends every other process of the sandbox.
 */
#include "fs/base/clock.h"
#include "fs/base/io.h"
#include "snapd/sandbox/control.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define GRACE (2 * SECOND) /* between SIGTERM and the end, at a timeout */
enum {
    EXIT_NO_START = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127
};

struct command {
    struct orders orders;
    struct buf directory, argv, env;
};

static void command_free(struct command *command)
{
    buf_free(&command->directory);
    strings_free(&command->argv);
    strings_free(&command->env);
}

static int read_orders(struct command *command)
{
    AUTO_BUF struct buf bytes = {0};
    TRY(read_rest(FD_ORDERS, &bytes));
    if (bytes.length <= sizeof(command->orders))
        return -EINVAL;
    memcpy(&command->orders, bytes.data, sizeof(command->orders));
    const char *text = bytes.data + sizeof(command->orders);
    TRY(buf_printf(&command->directory, "%s", text));
    while ((text += strlen(text) + 1) < bytes.data + bytes.length)
        TRY(strings_add(strings_count(&command->argv) < command->orders.argument_count
                            ? &command->argv
                            : &command->env,
                        text));
    return command->argv.length ? 0 : -EINVAL;
}

static _Noreturn void become(const struct command *command)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    umask(022);
    if (dup2(FD_INPUT, 0) < 0 || dup2(FD_OUTPUT, 1) < 0 || dup2(FD_ERRORS, 2) < 0 ||
        close_range(3, ~0U, 0) < 0)
        _exit(EXIT_NO_START);
    char **argv = strings_array(&command->argv);
    environ = strings_array(&command->env);
    execvp(argv[0], argv);
    bool missing = errno == ENOENT;
    fprintf(stderr, "snapfs: %s: %s\n", argv[0],
            missing ? "command not found in the sandbox" : error_text(-errno));
    _exit(missing ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

/* Gives whether the command has ended. */
static bool reap(int children, pid_t command, struct outcome *out)
{
    struct signalfd_siginfo drained;
    while (read(children, &drained, sizeof(drained)) > 0)
        continue;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == command) {
            *out = WIFEXITED(status) ? (struct outcome){ENDED_EXIT, WEXITSTATUS(status)}
                                     : (struct outcome){ENDED_SIGNAL, WTERMSIG(status)};
            return true;
        }
    }
    return false;
}

static struct outcome supervise(int children, pid_t command, int64_t limit)
{
    int64_t deadline = clock_steady() + limit;
    for (;;) {
        int64_t left = deadline - clock_steady();
        if (limit && left <= 0)
            return (struct outcome){ENDED_TIMEOUT, 0};
        struct timespec wait = clock_timespec(left);
        struct pollfd waits[] = {{children, POLLIN, 0}, {FD_CONTROL, POLLIN, 0}};
        ppoll(waits, COUNT_OF(waits), limit ? &wait : NULL, NULL);
        struct outcome outcome;
        if (waits[0].revents && reap(children, command, &outcome))
            return outcome;
        int signal;
        if (waits[1].revents && read(FD_CONTROL, &signal, sizeof(signal)) != sizeof(signal))
            return (struct outcome){ENDED_KILLED, 0};
        if (waits[1].revents && kill(-command, signal) < 0)
            kill(command, signal);
    }
}

static int run(const struct command *command, struct outcome *out)
{
    if (chdir(command->directory.data) < 0) {
        *out = (struct outcome){ENDED_NO_DIRECTORY, errno};
        return 0;
    }
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    AUTO_CLOSE int children = signalfd(-1, &child_signal, SFD_NONBLOCK);
    pid_t pid = children < 0 ? -1 : fork();
    if (pid < 0)
        return last_error();
    if (pid == 0)
        become(command);
    close_range(FD_ORDERS, FD_ERRORS, 0);
    *out = supervise(children, pid, command->orders.timeout);
    if (out->ending == ENDED_TIMEOUT) {
        kill(-1, SIGTERM);
        supervise(children, pid, GRACE);
    }
    return 0;
}

int main(void)
{
    /* Elsewhere, kill(-1) would reach all of the user's processes. */
    if (getpid() != 1) {
        fputs("snapfs-init: only snapfsd starts this program\n", stderr);
        return EXIT_NO_START;
    }
    /* Keeps the command from tracing us, or taking our descriptors through /proc. */
    prctl(PR_SET_DUMPABLE, 0);
    AUTO(command_free) struct command command = {0};
    struct outcome outcome;
    int r = read_orders(&command) ?: run(&command, &outcome) ?: write_all(FD_CONTROL, &outcome, sizeof(outcome));
    if (r < 0)
        fprintf(stderr, "snapfs-init: %s\n", error_text(r));
    return r < 0 ? EXIT_NO_START : 0;
}
