/*
 * The origin's hooks may lie among the files that an apply brought, and its configuration may
 * include one of them. So hooks are off, and so is each setting by which a fetch starts a program.
 */
#include "snapd/git/command.h"

#include "fs/base/channel.h"
#include "fs/base/glob.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/git/program.h"
#include "snapd/sandbox/environment.h"

#include <string.h>
#include <sys/wait.h>

/* The shell gives git the usual umask in place of the daemon's. The bounds are 128 MiB and 2 GiB.
 */
#define LAUNCH "umask 022 && exec \"$@\""
#define BOUNDS "ulimit -f 262144 2>/dev/null; ulimit -d 2097152 2>/dev/null; "

int git_command_prepare(char *const *caller, const char *origin, struct strings *env,
                        struct buf *program)
{
    TRY(git_program_environment(caller, env) ?: git_program_confine_path(origin, env));
    TRY(environment_set(env, "HOME", environment_identity(caller).home));
    TRY(strings_add(env, "GIT_ALLOW_PROTOCOL=file") ?: strings_add(env, "GIT_NO_LAZY_FETCH=1"));
    return git_program_find(strings_array(env), origin, program, NULL);
}

int git_command_overrides(const struct git_settings *settings, struct buf *out)
{
    ARRAY_EACH (setting, &settings->items)
        if (pattern_matches(
                "@(hook.*.command|remote.*.uploadpack|core.alternaterefscommand|fetch.bundleuri)",
                setting->key))
            TRY(git_setting_write(setting->key, "true", out));
    return 0;
}

static int build_argv(const struct git_command *command, const char *const *arguments,
                      struct strings *argv)
{
    TRY(strings_add_array(argv,
                          STRING_LIST("/bin/sh", "-c", command->is_bounded ? BOUNDS LAUNCH : LAUNCH,
                                      "sh", command->program, "-C", command->directory ?: "/")));
    TRY(command->repository ? strings_printf(argv, "--git-dir=%s", command->repository) : 0);
    TRY(command->worktree ? strings_printf(argv, "--work-tree=%s", command->worktree) : 0);
    TRY(strings_add_array(argv,
                          STRING_LIST("-c", "core.hooksPath=/dev/null", "-c",
                                      "core.fsmonitor=false", "-c", "fetch.fsckObjects=true")));
    if (command->overrides)
        TRY(strings_add(argv, "-c") ?: strings_printf(argv, "include.path=%s", command->overrides));
    return strings_add_array(argv, arguments);
}

int git_command_try(const struct git_command *command, const char *const *arguments, int input,
                    int output, struct buf *complaint)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_CLOSE int reader = -1, writer = -1;
    pid_t pid;
    TRY(build_argv(command, arguments, &argv) ?: make_pipe(&reader, &writer));
    int r = process_start(&(struct process_spec){strings_array(&argv), command->env,
                                                 (int[]){input, output, writer}, 3},
                          &pid);
    if (r < 0)
        return FAIL_ERRNO(command->error, r, "cannot run git");
    close_fd(&writer);
    read_rest(reader, complaint);
    close_fd(&reader);
    buf_resize(complaint, strcspn(buf_text(complaint), "\n"));
    int status = TRY(process_wait(pid));
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    return buf_printf(complaint, "%s%s", complaint->length ? "; " : "", strsignal(WTERMSIG(status)))
               ?: 1;
}

int git_command_capture(const struct git_command *command, const char *const *arguments,
                        const struct buf *input, struct buf *out, struct buf *complaint)
{
    AUTO_CLOSE int given = memory_file(input ? buf_text(input) : "", input ? input->length : 0),
                   taken = memory_file("", 0);
    TRY(given);
    TRY(taken);
    lseek(given, 0, SEEK_SET);
    int status = TRY(git_command_try(command, arguments, given, taken, complaint));
    return lseek(taken, 0, SEEK_SET) < 0 ? last_error() : read_rest(taken, out) ?: status;
}

int git_command_output(const struct git_command *command, const char *const *arguments,
                       const struct buf *input, struct buf *out)
{
    AUTO_BUF struct buf complaint = {0};
    int status = git_command_capture(command, arguments, input, out, &complaint);
    if (status > 0)
        return FAIL(command->error, -EINVAL, "git %s failed: %s", arguments[0],
                    buf_text(&complaint));
    return status;
}

int git_head_ref(char *const *caller, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf program = {0}, name = {0};
    if (!TRY(git_command_prepare(caller, origin, &env, &program)))
        return 0;
    char *argv[] = {program.data, "-C", (char *)origin, "branch", "--show-current", NULL};
    if (git_program_query(argv, strings_array(&env), &name) != 0)
        return 0;
    buf_resize(&name, strcspn(buf_text(&name), "\n"));
    return name.length ? buf_printf(out, "refs/heads/%s", name.data) ?: 1 : 1;
}
