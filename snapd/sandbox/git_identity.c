/* git itself is asked, since only it knows what includeIf comes to. */
#include "snapd/sandbox/git_identity.h"

#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/sandbox/environment.h"

#include <string.h>

static bool has_config(char *const *caller)
{
    static const char *const places[][2] = {{"GIT_CONFIG_GLOBAL", ""},
                                            {"HOME", "/.gitconfig"},
                                            {"HOME", "/.config/git/config"},
                                            {"XDG_CONFIG_HOME", "/git/config"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *top = environment_get(caller, places[i][0]);
        AUTO_BUF struct buf path = {0};
        if (top && buf_printf(&path, "%s%s", top, places[i][1]) == 0 &&
            access(path.data, R_OK) == 0)
            return true;
    }
    return false;
}

static int ask_git(char *const *caller, const char *origin, struct buf *answer)
{
    AUTO_CLOSE int reader = -1, writer = -1;
    TRY(make_pipe(&reader, &writer));
    char *argv[] = {"git",
                    "-C",
                    access(origin, X_OK) == 0 ? (char *)origin : "/",
                    "config",
                    "--null",
                    "--get-regexp",
                    "^user\\.(name|email)$",
                    NULL};
    pid_t pid;
    if (process_start(&(struct process_spec){argv, caller, (int[]){-1, writer, -1}, 3}, &pid) < 0)
        return 0; /* with no git here, the run has none either */
    close_fd(&writer);
    int r = read_rest(reader, answer);
    close_fd(&reader);
    process_wait(pid);
    return r;
}

/* Appends each setting as its key, a newline, its value and a NUL. The last of a key counts. */
static int read_settings(char *const *caller, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct buf env = {0};
    if (!origin || !has_config(caller))
        return 0;
    return environment_select(caller, (char *[]){NULL}, &env)
               ?: ask_git(strings_array(&env), origin, out);
}

int git_identity_variables(char *const *caller, const char *origin, struct buf *env)
{
    static const char *const keys[][2] = {{"GIT_AUTHOR_NAME", "user.name\n"},
                                          {"GIT_AUTHOR_EMAIL", "user.email\n"},
                                          {"GIT_COMMITTER_NAME", "user.name\n"},
                                          {"GIT_COMMITTER_EMAIL", "user.email\n"}};
    AUTO_BUF struct buf answer = {0};
    TRY(read_settings(caller, origin ?: "/", &answer));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        for (size_t at = 0; at < answer.length; at += strlen(answer.data + at) + 1)
            if (strncmp(answer.data + at, keys[i][1], strlen(keys[i][1])) == 0)
                TRY(environment_set(env, keys[i][0], answer.data + at + strlen(keys[i][1])));
    return 0;
}

int git_identity_config(char *const *caller, const char *origin, struct buf *out)
{
    AUTO_BUF struct buf answer = {0};
    TRY(read_settings(caller, origin, &answer));
    for (size_t at = 0; at < answer.length; at += strlen(answer.data + at) + 1) {
        const char *key = answer.data + at + strlen("user."),
                   *value = strchr(answer.data + at, '\n');
        if (!value || value < key)
            continue;
        TRY(buf_printf(out, "[user]\n\t%.*s = \"", (int)(value - key), key));
        while (*++value)
            TRY(*value == '\n'
                    ? buf_printf(out, "\\n")
                    : buf_printf(out, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value));
        TRY(buf_printf(out, "\"\n"));
    }
    return 0;
}
