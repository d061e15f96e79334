/*
 * The user's settings reach a run as carried copies, less what redact.h takes out and what could
 * not work there. A file is read only by a way that leads through nothing that a run can have
 * written (trace.h).
 */
#include "fs/base/absolute_path.h"
#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/base/io.h"
#include "fs/secrets/tokens.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/internal.h"
#include "snapd/toolchains/trace.h"

#include <fcntl.h>
#include <limits.h>

#define SETTINGS_LIMIT MIB

/* Few of the files exist, and two listings cost less than looking for each. */
struct listings {
    struct strings home, config;
};

static void listings_release(struct listings *listings)
{
    strings_free(&listings->home);
    strings_free(&listings->config);
}

static bool is_listed(const struct strings *names, const char *path)
{
    ARRAY_EACH (name, names)
        if (path_is_within(path, *name))
            return true;
    return false;
}

static bool may_exist(const struct finder *finder, const struct listings *listings,
                      const char *path)
{
    const char *home = finder->out->carried.home;
    if (!path_is_within(path, home) || !path[strlen(home)])
        return true;
    path += strlen(home) + 1;
    return starts_with(path, ".config/") ? is_listed(&listings->config, strchr(path, '/') + 1)
                                         : is_listed(&listings->home, path);
}

/* Yarn and pnpm reject a file that refers to a variable which is not set. Returns 1 if one is. */
static int lacks_variable(const struct finder *finder, const char *value)
{
    AUTO_STRINGS struct strings names = {0};
    if (strstr(value, "${"))
        TRY(environment_build(finder->search->env, (char *[]){NULL}, &names)
                ?: strings_add_all(&names, finder->given));
    while ((value = strstr(value, "${"))) {
        value += strlen(starts_with(value, "${env.") ? "${env." : "${");
        size_t length = strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        bool is_set = !length || value[length] != '}';
        ARRAY_EACH (name, &names)
            is_set |= strncmp(*name, value, length) == 0 && strchr("=", (*name)[length]);
        if (!is_set)
            return 1;
    }
    return 0;
}

/* Returns 1 if a value is a path of the host. */
static int expand(const struct finder *finder, const char *value, struct buf *out)
{
    value += starts_with(value, "file:///") ? strlen("file://") : 0;
    bool in_home = pattern_matches("@(~|${HOME}|${user.home})/*", value);
    return in_home || *value == '/'
               ? absolute_path(finder->search->home, in_home ? strchr(value, '/') + 1 : value, out)
                     ?: 1
               : 0;
}

/* A file of certificates may also hold a key, and one of constraints a URL with a password. */
static int show_named(const struct finder *finder, const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct stat status;
    if (host_mounts_contain(finder->host_mounts, path) || path_is_within(path, "/etc") ||
        stat(path, &status) < 0)
        return 0;
    bool is_harmless =
        S_ISDIR(status.st_mode) ||
        (S_ISREG(status.st_mode) && (uint64_t)status.st_size <= SETTINGS_LIMIT &&
         read_file(AT_FDCWD, path, &text) == 0 &&
         !memmem(buf_text(&text), text.length, "PRIVATE KEY", strlen("PRIVATE KEY")) &&
         !tokens_in_url(buf_text(&text), buf_text(&text) + text.length).length);
    return is_harmless ? search_show(finder, path) : 0;
}

struct reading {
    const struct finder *finder;
    enum syntax syntax;
    bool is_users; /* or else above the project, which may be within the origin of another */
};

/* A tool only reads a cache that the user cannot write either, such as Debian's for Maven. */
static bool is_read_only_cache(const struct finder *finder, const char *key, const char *path)
{
    return !pattern_matches("*prefix", key) && host_mounts_contain(finder->host_mounts, path) &&
           access(path, F_OK) == 0 && access(path, W_OK) < 0;
}

/* Without a cache that it cannot write, a tool uses its default one in the workspace's home. */
static int admits(const void *context, const char *key, const char *value)
{
    const struct reading *reading = context;
    AUTO_BUF struct buf path = {0};
    if (reading->syntax != SYNTAX_TOML && TRY(lacks_variable(reading->finder, value)))
        return 0;
    if (!TRY(expand(reading->finder, value, &path)))
        return 1;
    if (reading->is_users && pattern_matches(keys_of_read_paths, key))
        TRY(show_named(reading->finder, path.data));
    return !pattern_matches(keys_of_written_paths, key) ||
           search_is_writable(reading->finder, path.data) ||
           is_read_only_cache(reading->finder, key, path.data);
}

static int read_text(const char *real, struct buf *out)
{
    struct stat status;
    AUTO_CLOSE int fd = open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           (uint64_t)status.st_size <= SETTINGS_LIMIT && read_rest(fd, out) == 0;
}

/* The user's own file may lie in an installation that is shown. */
static int hide_original(const struct finder *finder, const char *real, const struct buf *text)
{
    if (!path_is_within(real, "/etc") && host_mounts_contain(finder->host_mounts, real) &&
        TRY(redact_finds_token(buf_text(text))))
        TRY(host_mounts_withhold(finder->host_mounts, real, NULL));
    return 0;
}

int settings_read(const struct finder *finder, const char *path, enum syntax syntax,
                  struct buf *out)
{
    AUTO_BUF struct buf real = {0}, text = {0};
    if (access(path, R_OK) < 0 ||
        TRY(trace_path(path, finder->search->origin, &real)) != TRACED_ON_HOST ||
        !read_text(real.data, &text))
        return 0;
    TRY(hide_original(finder, real.data, &text));
    struct reading reading = {finder, syntax, true};
    return redact(&(struct redactor){admits, &reading}, syntax, buf_text(&text), out) ?: 1;
}

/* Above a project that is not in the home, the file is a part of the sandbox itself. */
static int carry(const struct finder *finder, const char *path, const char *content, bool is_link)
{
    const char *origin = finder->search->origin;
    if ((origin && path_is_within(path, origin)) || host_mounts_contain(finder->host_mounts, path))
        return 0;
    if (carried_can_hold(&finder->out->carried, path))
        return carried_add(&finder->out->carried, path, content, is_link);
    ARRAY_EACH (file, &finder->out->files)
        if (strcmp(file->path, path) == 0)
            return 0;
    return view_files_add(&finder->out->files, is_link ? MOUNT_PLAN_SYMLINK : MOUNT_PLAN_FILE, path,
                          content);
}

/* Where the project holds the user's dotfiles, a run reads the workspace's copy. */
static int carry_file(struct reading reading, const char *source, const char *path)
{
    const struct finder *finder = reading.finder;
    AUTO_BUF struct buf real = {0}, text = {0}, kept = {0};
    int place = TRY(trace_path(source, finder->search->origin, &real));
    if (place == TRACED_IN_PROJECT)
        return carry(finder, path, real.data, true);
    if (place != TRACED_ON_HOST || !read_text(real.data, &text))
        return 0;
    TRY(hide_original(finder, real.data, &text));
    TRY(redact(&(struct redactor){admits, &reading}, reading.syntax, buf_text(&text), &kept));
    return kept.length ? carry(finder, path, kept.data, false) : 0;
}

/* Gives a place's path on the host and in a run. Returns 1 if the first exists. */
static int locate(const struct finder *finder, const struct listings *listings, const char *place,
                  struct buf *source, struct buf *path)
{
    const struct toolchain_search *search = finder->search;
    TRY(place_find(place, search->env, search->home, source));
    TRY(place_default(place, search->home, path));
    TRY(place_record(place, search->env, &finder->out->recorded));
    TRY(strings_add(&finder->out->carried.scopes, path->data));
    return may_exist(finder, listings, source->data) && access(source->data, R_OK) == 0;
}

static int carry_settings(const struct finder *finder, const struct listings *listings,
                          const struct settings_file *file)
{
    struct reading reading = {finder, file->syntax, true};
    AUTO_BUF struct buf source = {0}, path = {0};
    AUTO_STRINGS struct strings names = {0};
    if (!TRY(locate(finder, listings, file->place, &source, &path)))
        return 0;
    if (!file->entries)
        return carry_file(reading, buf_text(&source), buf_text(&path));
    TRY(search_list(source.data, &names));
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf from = {0}, to = {0};
        if (!pattern_matches(file->entries, *name))
            continue;
        TRY(absolute_path(source.data, *name, &from) ?: absolute_path(path.data, *name, &to));
        TRY(carry_file(reading, buf_text(&from), buf_text(&to)));
    }
    return 0;
}

/* The files beside a link, which have its name and a suffix, qualify the trust. */
static int carry_trust_in(const struct finder *finder, const char *source, const char *path,
                          const struct strings *names, const char *link)
{
    const char *origin = finder->search->origin;
    char target[PATH_MAX] = {0};
    AUTO_BUF struct buf link_path = {0};
    TRY(absolute_path(source, link, &link_path));
    if (readlink(link_path.data, target, sizeof(target) - 1) < 0)
        return 0;
    AUTO_BUF struct buf above = {0};
    TRY(absolute_path(target, pattern_matches("*.toml", target) ? ".." : ".", &above));
    if (!path_is_within(target, origin) && !path_is_within(origin, above.data))
        return 0;
    ARRAY_EACH (name, names) {
        AUTO_BUF struct buf from = {0}, to = {0}, text = {0};
        bool is_link = strcmp(*name, link) == 0;
        if (!starts_with(*name, link))
            continue;
        TRY(absolute_path(source, *name, &from) ?: absolute_path(path, *name, &to));
        if (is_link || read_text(from.data, &text))
            TRY(carry(finder, buf_text(&to), is_link ? target : buf_text(&text), is_link));
    }
    return 0;
}

/* A run does not learn the names of the user's other projects. */
static int carry_trust(const struct finder *finder, const struct listings *listings,
                       const char *place)
{
    AUTO_BUF struct buf source = {0}, path = {0};
    AUTO_STRINGS struct strings names = {0};
    if (TRY(locate(finder, listings, place, &source, &path)) && finder->search->origin)
        TRY(search_list(source.data, &names));
    ARRAY_EACH (name, &names)
        TRY(carry_trust_in(finder, source.data, path.data, &names, *name));
    return 0;
}

/* Anyone may have made a file in /tmp, and a symlink could lead to any of the user's. */
static int carry_above(const struct finder *finder, const struct listings *listings,
                       const char *directory, const char *name)
{
    AUTO_BUF struct buf path = {0};
    struct stat status;
    TRY(absolute_path(directory, name, &path));
    TRY(strings_add(&finder->out->carried.scopes, path.data));
    if (!may_exist(finder, listings, path.data) || lstat(path.data, &status) < 0 ||
        (status.st_uid != geteuid() && status.st_uid != 0))
        return 0;
    AUTO_FREE char *real = realpath(path.data, NULL);
    const char *original = real ? basename(real) : "", *wanted = basename(path.data);
    if (strcmp(original + (*original == '.'), wanted + (*wanted == '.')) != 0)
        return 0;
    enum syntax syntax = pattern_matches("*.toml", name) ? SYNTAX_TOML : SYNTAX_VERSIONS;
    return carry_file((struct reading){finder, syntax, false}, path.data, path.data);
}

static int carry_all_above(const struct finder *finder, const struct listings *listings)
{
    AUTO_BUF struct buf directory = {0};
    TRY(buf_printf(&directory, "%s", finder->search->origin ?: ""));
    while (directory.length) {
        absolute_path_drop_name(&directory);
        for (size_t i = 0; i < MANAGERS; i++)
            for (const char *const *name = managers[i].above; finder->in_use[i] && name && *name;
                 name++)
                TRY(carry_above(finder, listings, directory.data, *name));
    }
    return 0;
}

static int pass_variable(const struct finder *finder, const char *variable)
{
    AUTO_FREE char *name = strndup(variable, strcspn(variable, "="));
    AUTO_BUF struct buf value = {0};
    if (!name || !variable[strlen(name)])
        return name ? 0 : -ENOMEM;
    const char *given = variable + strlen(name) + 1;
    struct redactor redactor = {admits, &(struct reading){finder, SYNTAX_NPMRC, true}};
    bool passes = pattern_matches(settings_variables, name) &&
                  TRY(redact_value(&redactor, name, given, &value));
    for (size_t i = 0; i < MANAGERS && !passes; i++)
        if (finder->in_use[i] && managers[i].variables &&
            (passes = pattern_matches(managers[i].variables, name)))
            TRY(redact_urls(given, &value));
    return passes ? environment_set(&finder->out->variables, name, buf_text(&value))
                        ?: environment_set(&finder->out->recorded, name, buf_text(&value))
                  : 0;
}

int settings_carry_all(const struct finder *finder)
{
    AUTO(listings_release) struct listings listings = {0};
    AUTO_BUF struct buf config = {0};
    TRY(absolute_path(finder->out->carried.home, ".config", &config));
    TRY(search_list(finder->out->carried.home, &listings.home));
    if (strings_contain(&listings.home, ".config"))
        TRY(search_list(config.data, &listings.config));
    TRY(strings_contain(&listings.home, ".local") ? installs_show_user_site(finder) : 0);
    for (const struct settings_file *file = settings_files; file->place; file++)
        TRY(carry_settings(finder, &listings, file));
    for (const char *const *place = trust_stores; *place; place++)
        TRY(carry_trust(finder, &listings, *place));
    for (char *const *variable = finder->search->env; *variable; variable++)
        TRY(pass_variable(finder, *variable));
    return carry_all_above(finder, &listings);
}
