#include "snapd/sandbox/environment.h"

#include "fs/base/directory.h"

#include <fnmatch.h>
#include <string.h>

static const char *const passed_on[] = {
    "PATH=*",
    "TERM=*",
    "TZ=*",
    "LANG=*",
    "LANGUAGE=*",
    "LC_ALL=*",
    "LC_COLLATE=*",
    "LC_CTYPE=*",
    "LC_MESSAGES=*",
    "LC_MONETARY=*",
    "LC_NUMERIC=*",
    "LC_TIME=*",
    "VIRTUAL_ENV=*",
    "CONDA_PREFIX=*",
    "JAVA_HOME=*",
    "GOROOT=*",
    "PYENV_ROOT=*",
    "PYENV_VERSION=*",
    "RUSTUP_HOME=*",
    "RUSTUP_TOOLCHAIN=*",
    "GIT_AUTHOR_NAME=*",
    "GIT_AUTHOR_EMAIL=*",
    "GIT_COMMITTER_NAME=*",
    "GIT_COMMITTER_EMAIL=*",
};

static const char *const passed_to_image[] = {"TERM=*", "GIT_AUTHOR_NAME=*", "GIT_AUTHOR_EMAIL=*",
                                              "GIT_COMMITTER_NAME=*", "GIT_COMMITTER_EMAIL=*"};

/* These affect how a run is set up, but are not passed to it as they are. */
static const char *const consulted[] = {"HOME=*", "USER=*", "LOGNAME=*", "XDG_CONFIG_HOME=*",
                                        "GIT_CONFIG_GLOBAL=*"};

static bool is_among(const char *variable, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], variable, 0) == 0)
            return true;
    return false;
}

static char *const *find(char *const *variables, const char *name, size_t length)
{
    for (; *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return variables;
    return NULL;
}

const char *environment_get(char *const *variables, const char *name)
{
    char *const *found = find(variables, name, strlen(name));
    return found ? *found + strlen(name) + 1 : NULL;
}

/* The home is mounted over, so it may be neither the root nor a part of the system. */
static bool can_be_home(const char *path)
{
    static const char *const taken[] = {"/proc", "/dev", "/etc",   "/bin",
                                        "/sbin", "/lib", "/lib64", "/usr"};
    if (!path || *path != '/' || !path[strspn(path, "/.")] || strstr(path, "/..") ||
        strpbrk(path, ":\n"))
        return false;
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (path_is_within(path, taken[i]))
            return false;
    return true;
}

struct identity environment_identity(char *const *caller)
{
    const char *user = environment_get(caller, "USER") ?: environment_get(caller, "LOGNAME"),
               *home = environment_get(caller, "HOME");
    return (struct identity){user && *user && !strpbrk(user, ":\n") ? user : "user",
                             can_be_home(home) ? home : "/home/user"};
}

static int assign(struct strings *env, const char *variable)
{
    char **slot = (char **)find(strings_array(env), variable, strcspn(variable, "="));
    if (!slot)
        return strings_add(env, variable);
    char *copy = strdup(variable);
    if (!copy)
        return -ENOMEM;
    free(*slot);
    *slot = copy;
    return 0;
}

int environment_set(struct strings *env, const char *name, const char *value)
{
    AUTO_BUF struct buf variable = {0};
    TRY(buf_printf(&variable, "%s=%s", name, value));
    return assign(env, variable.data);
}

static int pass_on(char *const *caller, const char *const *patterns, size_t count,
                   struct strings *out)
{
    for (; *caller; caller++)
        TRY(is_among(*caller, patterns, count) ? assign(out, *caller) : 0);
    return 0;
}

/* A setting that is only a name stands for the caller's variable. */
static int apply(char *const *caller, char *const *settings, bool only_names, struct strings *out)
{
    for (; *settings; settings++) {
        char *const *variable = !strchr(*settings, '=') ? find(caller, *settings, strlen(*settings))
                                : only_names            ? NULL
                                                        : settings;
        TRY(variable ? assign(out, *variable) : 0);
    }
    return 0;
}

static int set_basics(const char *path, struct identity identity, struct strings *out)
{
    TRY(environment_set(out, "PATH", path));
    TRY(environment_set(out, "HOME", identity.home));
    return *identity.user ? environment_set(out, "USER", identity.user) : 0;
}

int environment_build(char *const *caller, char *const *settings, struct strings *out)
{
    TRY(set_basics("/usr/local/bin:/usr/bin:/bin", environment_identity(caller), out));
    TRY(pass_on(caller, passed_on, COUNT_OF(passed_on), out));
    return apply(caller, settings, false, out);
}

int environment_select(char *const *caller, char *const *settings, struct strings *out)
{
    TRY(pass_on(caller, passed_on, COUNT_OF(passed_on), out));
    TRY(pass_on(caller, consulted, COUNT_OF(consulted), out));
    return apply(caller, settings, true, out);
}

int environment_build_in_image(char *const *caller, struct identity identity, char *const *defaults,
                               char *const *settings, struct strings *out)
{
    TRY(set_basics("/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", identity, out));
    TRY(apply(caller, defaults, false, out));
    TRY(pass_on(caller, passed_to_image, COUNT_OF(passed_to_image), out));
    return apply(caller, settings, false, out);
}

int environment_select_in_image(char *const *caller, char *const *settings, struct strings *out)
{
    return pass_on(caller, passed_to_image, COUNT_OF(passed_to_image), out)
               ?: apply(caller, settings, true, out);
}
