#include "fs/base/process.h"

#include "fs/base/channel.h"
#include "fs/base/io.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

/* Sources are first moved above every source and target, so that no dup2 overwrites a later one. */
static int arrange_fds(posix_spawn_file_actions_t *actions, const struct process_spec *spec)
{
    int spare = spec->fd_count;
    for (int i = 0; i < spec->fd_count; i++)
        if (spec->fds[i] >= spare)
            spare = spec->fds[i] + 1;
    for (int i = 0; i < spec->fd_count; i++)
        if (spec->fds[i] >= 0)
            TRY(-posix_spawn_file_actions_adddup2(actions, spec->fds[i], spare + i));
    for (int i = 0; i < spec->fd_count; i++)
        TRY(spec->fds[i] >= 0
                ? -posix_spawn_file_actions_adddup2(actions, spare + i, i)
                : -posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0));
    TRY(-posix_spawn_file_actions_addclosefrom_np(actions, spec->fd_count));
    return -posix_spawn_file_actions_addchdir_np(actions, "/");
}

int process_start(const struct process_spec *spec, pid_t *out)
{
    AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    TRY(arrange_fds(&actions, spec));

    AUTO(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    return -posix_spawnp(out, spec->argv[0], &actions, &attributes, spec->argv, spec->env);
}

int process_wait(pid_t pid)
{
    int status;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return last_error();
    return status;
}

int process_run(char *const *argv, char *const *env, int passed, struct buf *complaint)
{
    AUTO_CLOSE int reader = -1, writer = -1;
    TRY(make_pipe(&reader, &writer));
    int fds[] = {-1, writer, writer, passed};
    pid_t pid;
    TRY(process_start(&(struct process_spec){argv, env, fds, passed < 0 ? 3 : 4}, &pid));
    close_fd(&writer);
    read_rest(reader, complaint);
    close_fd(&reader);
    buf_resize(complaint, strcspn(buf_text(complaint), "\n"));
    return process_wait(pid);
}

int process_find_companion(const char *name, const char *installed, struct buf *path)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self) {
        TRY(buf_printf(path, "%.*s/%s", (int)(strrchr(self, '/') - self), self, name));
        if (access(path->data, X_OK) == 0)
            return 0;
        buf_resize(path, 0);
    }
    TRY(buf_printf(path, "%s/%s", installed, name));
    return access(path->data, X_OK) == 0 ? 0 : last_error();
}
