/*
 * git itself is asked, since only it knows where its system file is and what includeIf comes to.
 * Starting it takes as long as all the rest of a run, so the answer is kept until a file that it
 * depends on changes (cache.c). Those are the files that git read, and those that it would have
 * read had they been there.
 *
 * A repository may include a file of the project, which a run can write and `apply` bring here. So
 * a file counts as the user's only if git reads it of its own accord or a file of the user's
 * includes it, and the way to it leads through nothing that `apply` can write.
 */
#include "snapd/git/settings.h"

#include "fs/base/absolute_path.h"
#include "fs/base/clock.h"
#include "fs/base/glob.h"
#include "fs/transfer/gitlink.h"
#include "snapd/git/cache.h"
#include "snapd/git/path.h"
#include "snapd/git/program.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/trace.h"

#include <fnmatch.h>
#include <pwd.h>
#include <string.h>

enum {
    GIT_FATAL = 128 /* its exit status */
};

/* The text is this and the program, then for each setting the next and its strings. */
struct packed_flags {
    bool is_broken, is_elsewhere;
};

struct packed_setting {
    uint8_t use, scope, source, is_carried, has_value;
};

struct reader {
    char *const *env; /* with a PATH that holds nothing of a run's */
    struct packed_flags flags;
    const char *origin;
    struct buf program;
    struct buf top;          /* of the working tree that the origin lies in, if any */
    struct strings watched;  /* what the answer depends on */
    struct strings vouched;  /* the files that the user chose, free of symlinks */
    struct strings included; /* the files that anything includes, likewise */
};

static void reader_release(struct reader *reader)
{
    buf_free(&reader->program);
    buf_free(&reader->top);
    strings_free(&reader->watched);
    strings_free(&reader->vouched);
    strings_free(&reader->included);
}

static int add_resolved(const struct reader *reader, struct strings *list, const char *path)
{
    AUTO_BUF struct buf real = {0};
    TRY(trace_path(path, reader->origin, &real));
    return strings_add_once(list, buf_text(&real));
}

int git_user_file(char *const *caller, const char *name, struct buf *out)
{
    const char *home = environment_get(caller, "HOME") ?: "",
               *directory = environment_get(caller, "XDG_CONFIG_HOME") ?: "";
    return *directory == '/' ? buf_printf(out, "%s/git/%s", directory, name) ?: 1
           : *home == '/'    ? buf_printf(out, "%s/.config/git/%s", home, name) ?: 1
                             : 0;
}

static int add_usual_files(struct reader *reader)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_BUF struct buf in_xdg = {0};
    AUTO_FREE char *real = realpath(reader->program.data, NULL);
    TRY(git_user_file(reader->env, "config", &in_xdg));
    TRY(strings_add(&paths, buf_text(&in_xdg)));
    TRY(strings_printf(&paths, "%s/.gitconfig", environment_get(reader->env, "HOME") ?: ""));
    TRY(strings_add(&paths, environment_get(reader->env, "GIT_CONFIG_GLOBAL") ?: ""));
    TRY(strings_add(&paths, environment_get(reader->env, "GIT_CONFIG_SYSTEM") ?: "/etc/gitconfig"));
    if (real)
        TRY(strings_printf(&paths, "%.*s/../etc/gitconfig", (int)(strrchr(real, '/') - real),
                           real));
    ARRAY_EACH (path, &paths)
        if (**path == '/')
            TRY(strings_add_once(&reader->watched, *path)
                    ?: add_resolved(reader, &reader->vouched, *path));
    return 0;
}

/*
 * What git takes for a repository may also be files that were applied, and is then not vouched for.
 */
static int add_repository_files(struct reader *reader, const struct git_location *location)
{
    static const char *const own[] = {"HEAD", "commondir", "reftable/tables.list"};
    AUTO_STRINGS struct strings files = {0};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        TRY(strings_printf(&reader->watched, "%s/%s", location->own.data, own[i]));
    TRY(strings_printf(&files, "%s/config.worktree", location->own.data));
    TRY(strings_printf(&files, "%s/config", location->common.data));
    ARRAY_EACH (path, &files)
        TRY(strings_add_once(&reader->watched, *path)
                ?: add_resolved(reader, &reader->vouched, *path));
    return 0;
}

static int find_repository(struct reader *reader)
{
    TRY(buf_printf(&reader->top, "%s", reader->origin ?: ""));
    for (struct buf *top = &reader->top; top->length; absolute_path_drop_name(top)) {
        AUTO_GIT_LOCATION struct git_location location = {0};
        TRY(strings_printf(&reader->watched, "%s/.git", top->data));
        if (TRY(gitlink_locate(top->data, &location)))
            return add_repository_files(reader, &location);
        TRY(strings_printf(&reader->watched, "%s/.git/HEAD", top->data));
    }
    return 0;
}

/* The file that a run of settings comes from. */
struct config_file {
    const char *scope, *name; /* as git gives them */
    struct buf path, real;
    struct packed_setting common;
};

static void config_file_release(struct config_file *file)
{
    buf_free(&file->path);
    buf_free(&file->real);
}

static enum git_scope parse_scope(const char *scope)
{
    return strcmp(scope, "local") == 0 || strcmp(scope, "worktree") == 0 ? GIT_SCOPE_REPOSITORY
           : strcmp(scope, "global") == 0                                ? GIT_SCOPE_GLOBAL
           : strcmp(scope, "command") == 0                               ? GIT_SCOPE_COMMAND
                                                                         : GIT_SCOPE_SYSTEM;
}

static bool origin_is_top(const struct reader *reader)
{
    return reader->origin && strcmp(buf_text(&reader->top), reader->origin) == 0;
}

static int enter_file(struct reader *reader, const char *scope, const char *name,
                      struct config_file *file)
{
    bool opens_scope = strcmp(scope, file->scope) != 0;
    config_file_release(file);
    *file = (struct config_file){scope, name, .common.scope = parse_scope(scope)};
    if (!starts_with(name, "file:"))
        return 0;
    name += strlen("file:");
    const char *from = *name == '/'                     ? ""
                       : strncmp(name, ".git/", 5) == 0 ? buf_text(&reader->top)
                                                        : reader->origin;
    TRY(buf_printf(&file->path, "%s%s%s", from ?: "", *name == '/' ? "" : "/", name));
    TRY(strings_add_once(&reader->watched, file->path.data));
    /* Where the origin is a part of a working tree, another origin may be all of it. */
    bool is_repositorys = file->common.scope == GIT_SCOPE_REPOSITORY;
    const char *project = is_repositorys && reader->top.length ? reader->top.data : reader->origin;
    int place = TRY(trace_path(file->path.data, project, &file->real));
    const char *real = buf_text(&file->real);
    TRY(opens_scope && !is_repositorys ? strings_add_once(&reader->vouched, real) : 0);
    /* git has followed a symlink of the project's, if that is where the resolving stopped. */
    AUTO_FREE char *followed = realpath(real, NULL);
    bool is_plain = place != TRACED_NOWHERE && followed && strcmp(followed, real) == 0;
    file->common.source = !is_plain                                 ? GIT_SOURCE_CHOSEN
                          : place == TRACED_IN_PROJECT              ? GIT_SOURCE_PROJECT
                          : strings_contain(&reader->vouched, real) ? GIT_SOURCE_USER
                                                                    : GIT_SOURCE_CHOSEN;
    /* A linked worktree's workspace has a copy of the main file, though that lies elsewhere. */
    file->common.is_carried =
        is_repositorys && origin_is_top(reader) &&
        (place != TRACED_ON_HOST || !strings_contain(&reader->included, real));
    return 0;
}

static int note_include(struct reader *reader, const struct config_file *file, const char *value)
{
    AUTO_BUF struct buf directory = {0}, path = {0};
    const char *including = buf_text(&file->path), *end = strrchr(including, '/') ?: including;
    TRY(buf_add(&directory, including, (size_t)(end - including)));
    if (!TRY(git_path_expand(value,
                             (struct git_path_context){environment_get(reader->env, "HOME"),
                                                       reader->program.data, directory.data},
                             &path)))
        return 0;
    TRY(strings_add_once(&reader->watched, path.data)
            ?: add_resolved(reader, &reader->included, path.data));
    return file->common.source == GIT_SOURCE_USER
               ? add_resolved(reader, &reader->vouched, path.data)
               : 0;
}

static int pack_setting(struct reader *reader, const struct config_file *file, char *key,
                        struct buf *text)
{
    char *value = strchr(key, '\n');
    if (value)
        *value++ = '\0';
    if (value && fnmatch("include?(if.*).path", key, FNM_EXTMATCH) == 0)
        return note_include(reader, file, value);
    /* They describe a repository that the workspace does not have. */
    if (file->common.scope == GIT_SCOPE_REPOSITORY && !origin_is_top(reader) &&
        pattern_matches("@(remote|branch|submodule).*.*", key))
        return 0;
    struct packed_setting packed = file->common;
    packed.use = git_allow(key, value);
    packed.has_value = value != NULL;
    TRY(buf_add(text, &packed, sizeof(packed)) ?: buf_add_string(text, key));
    TRY(buf_add_string(text, value && packed.use != GIT_WITHHELD ? value : ""));
    return buf_add_string(text, buf_text(&file->real));
}

static int pack_answer(struct reader *reader, struct buf *answer, struct buf *text)
{
    AUTO(config_file_release) struct config_file file = {.scope = "", .name = ""};
    for (size_t at = 0;;) {
        char *fields[3]; /* the scope, the file, and the key with a newline and the value */
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            if (at >= answer->length)
                return 0;
            fields[i] = answer->data + at;
            at += strlen(fields[i]) + 1;
        }
        if (strcmp(fields[0], file.scope) != 0 || strcmp(fields[1], file.name) != 0)
            TRY(enter_file(reader, fields[0], fields[1], &file));
        TRY(pack_setting(reader, &file, fields[2], text));
    }
}

static int list_in(const struct reader *reader, const char *directory, struct buf *answer)
{
    char *argv[] = {
        reader->program.data, "-C", (char *)directory, "config", "--list", "--null", "--show-scope",
        "--show-origin",      NULL};
    buf_resize(answer, 0);
    return git_program_query(argv, reader->env, answer);
}

static int pack_start(const struct reader *reader, struct buf *text)
{
    return buf_add(text, &reader->flags, sizeof(reader->flags))
               ?: buf_add_string(text, buf_text(&reader->program));
}

/* The git that a run will find first, which may be the project's own. */
static int note_first_git(struct reader *reader, char *const *caller)
{
    AUTO_BUF struct buf first = {0};
    TRY(git_program_find(caller, NULL, &first, &reader->watched));
    AUTO_FREE char *real = first.length ? realpath(first.data, NULL) : NULL;
    reader->flags.is_elsewhere = real && !pattern_matches("?(/usr)/bin/git", real);
    return 0;
}

/* Returns 1 if the result may be kept. What git lists before it fails is not used. */
static int query_git(struct reader *reader, struct buf *text)
{
    AUTO_BUF struct buf answer = {0};
    if (!TRY(git_program_find(reader->env, reader->origin, &reader->program, &reader->watched)))
        return pack_start(reader, text) ?: 1;
    TRY(add_usual_files(reader) ?: find_repository(reader));
    const char *origin = reader->origin && access(reader->origin, X_OK) == 0 ? reader->origin : "/";
    int first = list_in(reader, origin, &answer);
    /* The user's own settings hold also where the origin's repository is damaged. */
    int status = first == GIT_FATAL ? list_in(reader, "/", &answer) : first;
    reader->flags.is_broken = status == GIT_FATAL || status == -ETIMEDOUT || status == -EFBIG;
    TRY(pack_start(reader, text));
    TRY(status == 0 ? pack_answer(reader, &answer, text) : 0);
    return first == 0;
}

static const char *take_string(const char **at)
{
    const char *string = *at;
    *at += strlen(string) + 1;
    return string;
}

static int unpack(struct git_settings *settings)
{
    const char *at = settings->text.data, *end = at + settings->text.length;
    struct packed_flags flags;
    memcpy(&flags, at, sizeof(flags));
    at += sizeof(flags);
    settings->is_broken = flags.is_broken;
    settings->is_elsewhere = flags.is_elsewhere;
    const char *program = take_string(&at);
    settings->program = *program ? program : NULL;
    while (at < end) {
        struct packed_setting packed;
        memcpy(&packed, at, sizeof(packed));
        at += sizeof(packed);
        const char *key = take_string(&at), *value = take_string(&at), *file = take_string(&at);
        TRY(ARRAY_PUSH(&settings->items,
                       (struct git_setting){key, packed.has_value ? value : NULL, file, packed.use,
                                            packed.scope, packed.source, packed.is_carried}));
    }
    return 0;
}

int git_settings_read(char *const *caller, const char *origin, struct git_settings *out)
{
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf question = {0};
    TRY(git_program_environment(caller, &env) ?: buf_add_string(&question, origin ?: ""));
    ARRAY_EACH (variable, &env)
        TRY(buf_add_string(&question, *variable));
    if (git_cache_get(&question, &out->text))
        return unpack(out);
    TRY(git_program_confine_path(origin, &env));
    AUTO(reader_release) struct reader reader = {.env = strings_array(&env), .origin = origin};
    int64_t asked = clock_wall();
    int lasts = TRY(note_first_git(&reader, caller) ?: query_git(&reader, &out->text));
    if (lasts)
        git_cache_put(&question, &out->text, strings_array(&reader.watched), asked);
    return unpack(out);
}

void git_settings_release(struct git_settings *settings)
{
    ARRAY_FREE(&settings->items);
    buf_free(&settings->text);
}

const struct git_setting *git_settings_get(const struct git_settings *settings, const char *key)
{
    const struct git_setting *last = NULL;
    ARRAY_EACH (setting, &settings->items)
        if (strcmp(setting->key, key) == 0)
            last = setting;
    return last;
}

bool git_settings_flag(const struct git_settings *settings, const char *key)
{
    const struct git_setting *setting = git_settings_get(settings, key);
    return setting && git_is_true(setting->value);
}

static int write_quoted(const char *text, size_t length, struct buf *out)
{
    TRY(buf_add(out, "\"", 1));
    for (const char *end = text + length; text < end; text++) {
        TRY(strchr("\"\\\n", *text) ? buf_add(out, "\\", 1) : 0);
        TRY(buf_add(out, *text == '\n' ? "n" : text, 1));
    }
    return buf_add(out, "\"", 1);
}

int git_setting_write(const char *key, const char *value, struct buf *out)
{
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    if (!first)
        return 0;
    TRY(buf_printf(out, "[%.*s", (int)(first - key), key));
    if (last > first)
        TRY(buf_add(out, " ", 1) ?: write_quoted(first + 1, (size_t)(last - first - 1), out));
    TRY(buf_printf(out, "]\n\t%s%s", last + 1, value ? " = " : ""));
    TRY(value ? write_quoted(value, strlen(value), out) : 0);
    return buf_add(out, "\n", 1);
}

static int add_own_home(struct strings *env)
{
    struct passwd entry, *found = NULL;
    char storage[4096];
    getpwuid_r(geteuid(), &entry, storage, sizeof(storage), &found);
    return found ? environment_set(env, "HOME", found->pw_dir) : 0;
}

int git_config_excludes_file(char *const *caller_environment, const char *origin, struct buf *out)
{
    AUTO_STRINGS struct strings own = {0};
    AUTO_GIT_SETTINGS struct git_settings settings = {0};
    bool is_given = caller_environment && *caller_environment;
    TRY(is_given ? 0 : add_own_home(&own));
    char *const *env = is_given ? caller_environment : strings_array(&own);
    TRY(git_settings_read(env, origin, &settings));
    const struct git_setting *setting = git_settings_get(&settings, "core.excludesfile");
    struct git_path_context context = {environment_get(env, "HOME"), settings.program,
                                       origin ?: ""};
    TRY(setting ? git_path_expand(setting->value ?: "", context, out)
                : git_user_file(env, "ignore", out));
    return 0;
}
