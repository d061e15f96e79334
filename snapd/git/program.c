#include "snapd/git/program.h"

#include "fs/base/bytes.h"
#include "fs/base/channel.h"
#include "fs/base/clock.h"
#include "fs/base/process.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/programs.h"
#include "snapd/toolchains/trace.h"

#include <fnmatch.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin"
#define PATIENCE (10 * SECOND) /* an included file may be a pipe, or on a dead server */
#define ANSWER_LIMIT (16 * MIB)

int git_program_environment(char *const *caller, struct strings *env)
{
    static const char *const patterns[] = {"PATH=*", "HOME=*", "XDG_CONFIG_HOME=*", "GIT_CONFIG_*",
                                           "GIT_EXEC_PATH=*"};
    for (; caller && *caller; caller++)
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            TRY(fnmatch(patterns[i], *caller, 0) == 0 ? strings_add(env, *caller) : 0);
    return 0;
}

int git_program_confine_path(const char *origin, struct strings *env)
{
    AUTO_BUF struct buf directories = {0}, kept = {0};
    TRY(buf_printf(&directories, "%s", environment_get(strings_array(env), "PATH") ?: ""));
    for (char *rest = directories.data, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_BUF struct buf real = {0};
        int place = *directory == '/' ? trace_path(directory, origin, &real) : TRACED_NOWHERE;
        TRY(place == TRACED_ON_HOST ? buf_printf(&kept, "%s:", directory) : place);
    }
    return buf_printf(&kept, SYSTEM_PATH) ?: environment_set(env, "PATH", kept.data);
}

int git_program_find(char *const *env, const char *origin, struct buf *out, struct strings *tried)
{
    AUTO_BUF struct buf directories = {0};
    TRY(buf_printf(&directories, "%s:" SYSTEM_PATH, environment_get(env, "PATH") ?: ""));
    return program_search("git", directories.data, origin, out, tried);
}

static int read_in_time(int fd, struct buf *out)
{
    for (int64_t deadline = clock_steady() + PATIENCE; out->length < ANSWER_LIMIT;) {
        int64_t left = (deadline - clock_steady()) / MILLISECOND;
        int ready = left > 0 ? poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)left) : 0;
        if (ready == 0)
            return -ETIMEDOUT;
        char bytes[16 * KIB];
        ssize_t count = ready < 0 ? -1 : read(fd, bytes, sizeof(bytes));
        if (count == 0 || (count < 0 && errno != EINTR))
            return count ? last_error() : 0;
        TRY(count > 0 ? buf_add(out, bytes, (size_t)count) : 0);
    }
    return -EFBIG;
}

int git_program_query(char *const *argv, char *const *env, struct buf *answer)
{
    AUTO_CLOSE int reader = -1, writer = -1;
    pid_t pid;
    TRY(make_pipe(&reader, &writer));
    TRY(process_start(&(struct process_spec){argv, env, (int[]){-1, writer, -1}, 3}, &pid));
    close_fd(&writer);
    int r = read_in_time(reader, answer);
    if (r < 0)
        kill(-pid, SIGKILL);
    int status = process_wait(pid);
    return r ?: status < 0 ? status : WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
}
