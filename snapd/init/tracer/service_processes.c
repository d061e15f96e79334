/*
 * The processes of a recorded run's services, up to their exec. All are forked before any starts,
 * so their ids are the same in every replay. They are the keeper's children, as the command is.
 * Each then waits until the tracer releases it (exact/services.c), and so does the command.
 */
#include "snapd/init/tracer/service_processes.h"

#include "fs/base/bytes.h"
#include "fs/base/io.h"
#include "fs/base/phrase.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    EXIT_NO_SERVICE = 125,
    EXIT_NOT_EXECUTABLE,
    EXIT_NOT_FOUND,
    TAIL_BYTES = 3000,
};

static void await_release(const sigset_t *release)
{
    while (sigwaitinfo(release, NULL) < 0)
        continue;
    sigprocmask(SIG_UNBLOCK, release, NULL);
}

static int read_list(const struct annex *annex, struct annex_list list, struct strings *out)
{
    for (const char *text = annex->texts + list.at; list.count--; text += strlen(text) + 1)
        TRY(strings_add(out, text));
    return 0;
}

static struct phrase log_path(const struct annex *annex, const struct annex_service *service)
{
    return phrase(SERVICE_LOGS "/%s", annex->texts + service->name.at);
}

/* In an image, the daemon and the service may each be another user than the one who makes it. */
static int redirect(const char *output)
{
    AUTO_CLOSE int in = open("/dev/null", O_RDONLY),
                   out = open(output, O_WRONLY | O_CREAT | O_APPEND, 0666);
    return fchmod(out, 0666) < 0 || dup2(in, 0) < 0 || dup2(out, 1) < 0 || dup2(out, 2) < 0
               ? last_error()
               : 0;
}

static _Noreturn void become_service(const struct annex *annex, const struct annex_service *service,
                                     struct annex_list command, const sigset_t *release)
{
    struct strings argv = {0}, variables = {0};
    const char *directory = annex->texts + service->directory.at;
    if (setsid() < 0 || redirect(log_path(annex, service).text) < 0 || close_range(3, ~0U, 0) < 0 ||
        read_list(annex, command, &argv) < 0 ||
        read_list(annex, service->variables, &variables) < 0)
        _exit(EXIT_NO_SERVICE);
    ARRAY_EACH (variable, &variables)
        putenv(*variable);
    setenv("PWD", directory, true);
    await_release(release);
    bool has_entered = chdir(directory) == 0;
    if (has_entered)
        execvp(*strings_array(&argv), strings_array(&argv));
    int problem = errno;
    fprintf(stderr, "%s: %s\n", has_entered ? *strings_array(&argv) : directory,
            error_text(-problem));
    _exit(problem == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

static int fork_service(const struct annex *annex, const struct annex_service *service,
                        struct annex_list command, const sigset_t *release)
{
    long pid = command.count ? syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) : 0;
    if (command.count && pid == 0)
        become_service(annex, service, command, release);
    return pid < 0 ? last_error() : (int)pid;
}

static int fork_all(struct annex *annex, const sigset_t *release)
{
    /* The daemon reads the logs, and in an image it may be another user. */
    TRY(mkdir(SERVICE_LOGS, 0755) < 0 ? last_error() : 0);
    for (size_t i = 0; i < annex->header.service_count; i++) {
        struct annex_service *service = annex->services + i;
        service->pid = TRY(fork_service(annex, service, service->command, release));
        service->probe_pid = TRY(fork_service(annex, service, service->probe, release));
    }
    return 0;
}

static void print_failure_and_log(const struct annex *annex)
{
    char tail[TAIL_BYTES];
    const struct annex_service *service = annex->services + annex->header.failed_service - 1;
    AUTO_CLOSE int log = open(log_path(annex, service).text, O_RDONLY);
    uint64_t size = (uint64_t)lseek(log, 0, SEEK_END);
    ssize_t length = pread_full(log, tail, sizeof(tail), size - min_u64(size, sizeof(tail)));
    write_all(STDERR_FILENO, tail, length > 0 ? (size_t)length : 0);
    fprintf(stderr, "snapfs: %s; --no-services leaves the services out\n", annex->header.failure);
}

void service_processes_start(struct annex *annex)
{
    sigset_t release;
    sigemptyset(&release);
    sigaddset(&release, RELEASE_SIGNAL);
    sigprocmask(SIG_BLOCK, &release, NULL);
    int r = fork_all(annex, &release);
    if (r < 0) {
        fprintf(stderr, "snapfs: cannot start the services: %s\n", error_text(r));
        annex->header.failed_service = 1;
        _exit(EXIT_NO_SERVICE);
    }
    __atomic_store_n(&annex->header.is_forked, true, __ATOMIC_RELEASE);
    await_release(&release);
    if (!annex->header.failed_service)
        return;
    print_failure_and_log(annex);
    _exit(EXIT_NO_SERVICE);
}
