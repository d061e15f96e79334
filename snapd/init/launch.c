/* From the keeper to bubblewrap: the run's cgroups first, so that nothing starts outside them. */
#include "fs/base/io.h"
#include "snapd/init/init.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    OOM_PREFERENCE = 500,  /* the OOM killer takes a run before the daemon */
    KEEPERS_PROCESSES = 2, /* itself, and its parent */
};

int limit_processes(uint64_t count)
{
    return setrlimit(RLIMIT_NPROC, &(struct rlimit){count, count}) < 0 && errno != EPERM
               ? last_error()
               : 0;
}

/* `extra`, unless it is -1, becomes FD_COUNT. */
static int arrange_fds(const int *fds, int report, int program, int extra)
{
    int sources[] = {open("/dev/null", O_RDONLY), fds[LAUNCH_ERROR_OUTPUT],
                     fds[LAUNCH_ERROR_OUTPUT],    [FD_REPORT] = report,
                     [FD_INIT] = program,         [FD_COUNT] = extra};
    int count = FD_COUNT + (extra >= 0);
    for (int fd = FD_OPTIONS; fd < FD_COUNT; fd++)
        sources[fd] = fds[LAUNCH_OPTIONS + fd - FD_OPTIONS];
    for (int fd = 0; fd < count; fd++)
        sources[fd] = fcntl(sources[fd], F_DUPFD, count);
    for (int fd = 0; fd < count; fd++)
        if (dup2(sources[fd], fd) < 0)
            return last_error();
    return close_range((unsigned)count, ~0U, 0) < 0 ? last_error() : 0;
}

static int become_bubblewrap(const struct keeper_request *request, const int *fds, int count,
                             int report, int program, int shared_users)
{
    dup2(fds[LAUNCH_ERROR_OUTPUT], STDERR_FILENO);
    setsid();
    for (int i = LAUNCH_CGROUPS; i < count && !request->unified; i++)
        TRY(print_failure(write_all(fds[i], "0", 1), "join a cgroup"));
    write_setting(AT_FDCWD, "/proc/self/oom_score_adj", "%d", OOM_PREFERENCE);
    TRY(assemble(fds[LAUNCH_MOUNT_PLAN], request->stands_by));
    TRY(print_failure(arrange_fds(fds, report, program, shared_users), "pass descriptors on"));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (request->has_users)
        return users_launch(request->pids, shared_users < 0 ? -1 : FD_COUNT);
    if (request->shares_limits && request->pids)
        TRY(print_failure(limit_processes(request->pids + KEEPERS_PROCESSES), "limit processes"));
    char options[16], path[32];
    snprintf(options, sizeof(options), "%d", FD_OPTIONS);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", FD_INIT);
    char *argv[] = {"bwrap", "--args", options, path, "enter", NULL}, *env[] = {NULL};
    execve(OWN_BUBBLEWRAP, argv, env);
    execvpe("bwrap", argv, env);
    return print_failure(last_error(), "find bwrap");
}

pid_t launch(const struct keeper_request *request, const int *fds, int count, int report,
             int program)
{
    int shared_users = request->has_users && request->shares_limits && request->pids
                           ? TRY(users_shared_namespace(fds[LAUNCH_OPTIONS]))
                           : -1;
    /* Moving into a version 2 cgroup takes milliseconds; starting inside it does not. */
    struct clone_args birth = {.flags = CLONE_INTO_CGROUP,
                               .exit_signal = SIGCHLD,
                               .cgroup = (uint64_t)fds[LAUNCH_CGROUPS]};
    pid_t pid = request->unified ? (pid_t)syscall(SYS_clone3, &birth, sizeof(birth)) : fork();
    if (pid == 0) {
        become_bubblewrap(request, fds, count, report, program, shared_users);
        _exit(EXIT_NO_START);
    }
    return pid < 0 ? last_error() : pid;
}
