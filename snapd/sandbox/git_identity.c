/* git itself is asked, since only it knows what includeIf comes to. */
#include "snapd/sandbox/git_identity.h"

#include "fs/base/bytes.h"
#include "fs/base/channel.h"
#include "fs/base/io.h"
#include "fs/base/process.h"
#include "snapd/sandbox/environment.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <xxhash.h>

/* What git's answer depends on. */
struct grounds {
    struct buf text;
    bool has_own_config;
    bool is_open; /* it depends on more than `text` */
};

/* Gives 1 if the file is there. */
static int add_file(struct grounds *grounds, const char *top, const char *rest)
{
    AUTO_BUF struct buf path = {0}, content = {0};
    if (!top)
        return 0;
    TRY(buf_printf(&path, "%s%s", top, rest));
    struct stat status;
    if (stat(path.data, &status) < 0)
        return 0;
    grounds->is_open |=
        *top != '/' || !(S_ISREG(status.st_mode) || strcmp(path.data, "/dev/null") == 0) ||
        (uint64_t)status.st_size > MIB || read_file(AT_FDCWD, path.data, &content) < 0 ||
        strcasestr(buf_text(&content), "include");
    return buf_printf(&grounds->text, "%s\n%zu\n%s", path.data, content.length, buf_text(&content))
               ?: 1;
}

static int add_repository(struct grounds *grounds, const char *origin)
{
    AUTO_BUF struct buf path = {0};
    for (size_t length = strlen(origin);;
         length = (size_t)((char *)memrchr(origin, '/', length) - origin)) {
        struct stat status = {0};
        buf_resize(&path, 0);
        TRY(buf_printf(&path, "%.*s/.git", (int)length, origin));
        grounds->is_open |= stat(path.data, &status) == 0 && !S_ISDIR(status.st_mode);
        TRY(buf_printf(&grounds->text, "%u", status.st_uid)
                ?: add_file(grounds, path.data, "/HEAD"));
        TRY(add_file(grounds, path.data, "/config"));
        TRY(add_file(grounds, path.data, "/config.worktree"));
        if (length == 0)
            return 0;
    }
}

static int find_grounds(char *const *env, const char *origin, struct grounds *out)
{
    static const char *const places[][2] = {{"GIT_CONFIG_GLOBAL", ""},
                                            {"HOME", "/.gitconfig"},
                                            {"HOME", "/.config/git/config"},
                                            {"XDG_CONFIG_HOME", "/git/config"}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int found = add_file(out, environment_get(env, places[i][0]), places[i][1]);
        TRY(found);
        out->has_own_config |= found;
    }
    TRY(add_file(out, "/etc", "/gitconfig"));
    for (; *env; env++)
        TRY(buf_add(&out->text, *env, strlen(*env) + 1));
    return buf_printf(&out->text, "%s", origin) ?: add_repository(out, origin);
}

/* Gives 1 if git has answered, be it with nothing. */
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
    int status = process_wait(pid);
    return r ?: status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) <= 1;
}

/* Starting git takes as long as all the rest of a run's planning. */
static struct {
    pthread_mutex_t lock;
    XXH128_hash_t grounds;
    struct buf answer;
} latest = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool recall(XXH128_hash_t grounds, struct buf *out)
{
    GUARD(&latest.lock);
    return XXH128_isEqual(grounds, latest.grounds) &&
           buf_add(out, buf_text(&latest.answer), latest.answer.length) == 0;
}

static void remember(XXH128_hash_t grounds, const struct buf *answer)
{
    GUARD(&latest.lock);
    buf_resize(&latest.answer, 0);
    latest.grounds = buf_add(&latest.answer, buf_text(answer), answer->length) == 0
                         ? grounds
                         : (XXH128_hash_t){0};
}

static void grounds_release(struct grounds *grounds)
{
    buf_free(&grounds->text);
}

/* Gives each setting as its key, a newline, its value and a NUL. The last of a key counts. */
static int read_settings(char *const *caller, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct buf env = {0};
    AUTO(grounds_release) struct grounds grounds = {0};
    if (!origin)
        return 0;
    TRY(environment_select(caller, (char *[]){NULL}, &env));
    TRY(find_grounds(strings_array(&env), origin, &grounds));
    XXH128_hash_t digest = XXH3_128bits(grounds.text.data, grounds.text.length);
    if (!grounds.has_own_config || (!grounds.is_open && recall(digest, out)))
        return 0;
    int answered = ask_git(strings_array(&env), origin, out);
    if (answered > 0 && !grounds.is_open)
        remember(digest, out);
    return answered < 0 ? answered : 0;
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

static bool is_setting(const char *line, size_t length, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0 && line[length - 1] == '"';
}

bool git_identity_is_all(const char *config)
{
    for (size_t length; *config; config += length + 1) {
        length = strcspn(config, "\n");
        bool known = strncmp(config, "[user]\n", strlen("[user]\n")) == 0 ||
                     is_setting(config, length, "\tname = \"") ||
                     is_setting(config, length, "\temail = \"");
        if (!known || !config[length])
            return false;
    }
    return true;
}
