/*
 * A file that git reads is copied, so that it needs no mount point in the workspace's home. Hooks
 * and programs find their parts by path, so they are shown where they are; an image gets copies of
 * the hooks. Only a setting that the user wrote brings anything of the host, by a way that leads
 * through nothing that a run can have written (trace.h).
 *
 * The user chose a directory, but not each file in it, and a repository's configuration may have
 * come with an archive. So in both, what looks like a credential is left out.
 */
#include "snapd/git/host_files.h"

#include "fs/base/absolute_path.h"
#include "fs/base/bytes.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/base/io.h"
#include "snapd/git/path.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/trace.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define HOOK_NAMES \
    "@(pre-*|post-*|*-msg|update|*-receive|reference-transaction|push-to-checkout|*-validate)"
#define SCRIPT_NAMES "*.@(sh|bash|py|pl|rb|js|mjs|cjs|php|lua|sed|awk|jq|xsl|jar)"
#define RULE_NAMES "*@(ignore|exclude|attributes)*"
#define CREDENTIAL_NAMES                                                                     \
    "@(*@(credential|secret|token|passw|cookie)*|*.@(pem|key|p12|pfx|gpg|asc|env)|key|id_*|" \
    ".env*|*@(netrc|npmrc|pypirc|pgpass|_history)|?(.)?(git)config*|hosts.yml|"              \
    ".@(git|ssh|gnupg|aws))"
#define WORD_ENDS " \t\n;|&<>()`="
#define COPY_LIMIT (16 * MIB) /* of one file, or of a directory's */

enum {
    MAX_ENTRIES = 512 /* that are looked at below a directory, the highest first */
};

struct host_entry {
    char *name; /* from the top of the directory: "", or with a slash in front */
    char *real;
    mode_t mode;
    off_t size;
    bool is_link, in_project, is_private;
};

DEFINE_ARRAY(host_entries, struct host_entry);

static void entries_free(struct host_entries *entries)
{
    ARRAY_EACH (entry, entries) {
        free(entry->name);
        free(entry->real);
    }
    ARRAY_FREE(entries);
}

static bool is_program(const char *path, mode_t mode)
{
    if (!S_ISREG(mode) || pattern_matches(SCRIPT_NAMES, basename(path)))
        return S_ISREG(mode);
    char start[4] = {0};
    AUTO_CLOSE int fd = mode & S_IXUSR ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return fd >= 0 && read_full(fd, start, sizeof(start)) > 0 &&
           (memcmp(start, "#!", 2) == 0 || memcmp(start, "\177ELF", 4) == 0);
}

static bool looks_private(const char *path, mode_t mode)
{
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return true;
    if (pattern_matches(RULE_NAMES, basename(path)))
        return false;
    return (pattern_matches(CREDENTIAL_NAMES, basename(path)) ||
            !(mode & (S_IXUSR | S_IRGRP | S_IROTH))) &&
           !is_program(path, mode);
}

static int add_entry(const struct git_host_files *files, struct host_entry above, const char *name,
                     struct host_entries *entries)
{
    AUTO_BUF struct buf path = {0}, target = {0}, relative = {0};
    struct stat status;
    TRY(buf_printf(&path, "%s/%s", above.real, name));
    TRY(buf_printf(&relative, "%s/%s", above.name, name));
    if (lstat(path.data, &status) < 0)
        return 0;
    bool is_link = S_ISLNK(status.st_mode);
    int place = TRY(is_link || S_ISDIR(status.st_mode)
                        ? trace_path(path.data, files->search->origin, &target)
                        : buf_add(&target, path.data, path.length));
    if (place == TRACED_NOWHERE || (place == TRACED_ON_HOST && stat(target.data, &status) < 0))
        return 0;
    bool in_project = place != TRACED_ON_HOST;
    TRY(ARRAY_RESERVE(entries, 1));
    bool is_private = !in_project && looks_private(target.data, status.st_mode);
    return ARRAY_PUSH(entries,
                      (struct host_entry){STEAL(relative.data), STEAL(target.data), status.st_mode,
                                          status.st_size, is_link, in_project, is_private});
}

static int list_entries(const struct git_host_files *files, struct host_entry above,
                        struct host_entries *entries)
{
    AUTO_CLOSE int fd = open(above.real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (fd < 0 || list_directory(fd, &names) < 0)
        return 0;
    ARRAY_EACH (name, &names)
        if (entries->count < MAX_ENTRIES)
            TRY(add_entry(files, above, *name, entries));
    return 0;
}

static int walk(const struct git_host_files *files, const char *top, struct host_entries *entries)
{
    TRY(list_entries(files, (struct host_entry){.name = "", .real = (char *)top}, entries));
    for (size_t i = 0; i < entries->count; i++) {
        struct host_entry entry = entries->items[i];
        if (S_ISDIR(entry.mode) && !entry.in_project && !entry.is_private)
            TRY(list_entries(files, entry, entries));
    }
    return 0;
}

static int path_in_run(const struct git_host_files *files, const char *real, struct buf *out)
{
    return buf_printf(out, "%s%s", files->project, real + strlen(files->search->origin));
}

int git_host_files_copy(const struct git_host_files *files, const char *source, const char *path)
{
    AUTO_BUF struct buf text = {0};
    struct stat status;
    if (stat(source, &status) < 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > COPY_LIMIT || read_file(AT_FDCWD, source, &text) < 0 ||
        strlen(buf_text(&text)) < text.length ||
        (!(status.st_mode & S_IXUSR) && strstr(buf_text(&text), "PRIVATE KEY-----")))
        return 0;
    return view_files_add(files->copies,
                          status.st_mode & S_IXUSR ? MOUNT_PLAN_SCRIPT : MOUNT_PLAN_FILE, path,
                          buf_text(&text))
               ?: 1;
}

/* A hook that is a binary cannot be copied, but can be linked to where the host is in sight. */
static int copy_entry(const struct git_host_files *files, const struct host_entry *entry,
                      const char *top)
{
    AUTO_BUF struct buf path = {0}, target = {0};
    TRY(buf_printf(&path, "%s%s", top, entry->name));
    if (entry->in_project)
        return path_in_run(files, entry->real, &target)
                   ?: view_files_add(files->copies, MOUNT_PLAN_SYMLINK, path.data, target.data);
    int copied = git_host_files_copy(files, entry->real, path.data);
    if (copied || !files->host_mounts || !is_program(entry->real, entry->mode))
        return copied;
    TRY(toolchains_show_for_git(files->host_mounts, files->search, entry->real));
    return view_files_add(files->copies, MOUNT_PLAN_SYMLINK, path.data, entry->real);
}

static int copy_entries(const struct git_host_files *files, const struct host_entries *entries,
                        const char *top)
{
    uint64_t total = 0;
    TRY(view_files_add(files->copies, MOUNT_PLAN_DIRECTORY, top, ""));
    ARRAY_EACH (entry, entries)
        if (!entry->is_private && (total += (uint64_t)entry->size) <= COPY_LIMIT)
            TRY(copy_entry(files, entry, top));
    return 1;
}

static int show_links(const struct git_host_files *files, const struct host_entries *entries,
                      const char *top)
{
    ARRAY_EACH (entry, entries) {
        AUTO_BUF struct buf link = {0};
        if (!entry->is_link || entry->in_project || entry->is_private)
            continue;
        TRY(buf_printf(&link, "%s%s", top, entry->name));
        TRY(toolchains_show_for_git(files->host_mounts, files->search, link.data));
    }
    ARRAY_EACH (entry, entries)
        if (entry->is_private)
            TRY(host_mounts_withhold(files->host_mounts, entry->real, NULL));
    return 0;
}

static bool holds_a_hook(const struct host_entries *entries)
{
    ARRAY_EACH (entry, entries)
        if (entry->mode & S_IXUSR && pattern_matches("/" HOOK_NAMES, entry->name))
            return true;
    return false;
}

/* Returns 1 if there is a copy at `copy`, or 0 if the run sees the directory itself or nothing. */
static int provide_directory(const struct git_host_files *files, const struct git_setting *setting,
                             const char *const paths[2], const char *copy)
{
    const char *spelled = paths[0], *real = paths[1];
    AUTO(entries_free) struct host_entries entries = {0};
    TRY(walk(files, real, &entries));
    if (setting->use == GIT_TEMPLATES)
        return setting->scope == GIT_SCOPE_REPOSITORY ? 0 : copy_entries(files, &entries, copy);
    if (setting->use == GIT_HOOKS && !holds_a_hook(&entries))
        return 0;
    bool shown = files->host_mounts &&
                 TRY(toolchains_show_for_git(files->host_mounts, files->search, spelled));
    return shown ? show_links(files, &entries, real) : copy_entries(files, &entries, copy);
}

static int expand(const struct git_host_files *files, const char *value, struct buf *out)
{
    const struct toolchain_search *search = files->search;
    return git_path_expand(value,
                           (struct git_path_context){environment_get(search->env, "HOME"),
                                                     files->program, search->origin},
                           out);
}

int git_host_files_provide(const struct git_host_files *files, const struct git_setting *setting,
                           struct buf *value)
{
    AUTO_BUF struct buf path = {0}, tidy = {0}, real = {0};
    const char *given = setting->value ?: "";
    if (!TRY(expand(files, given, &path)))
        return 0;
    int place = TRY(trace_path(path.data, files->search->origin, &real));
    if (place == TRACED_IN_PROJECT || place == TRACED_IN_GIT_DATA)
        return !strchr("/~", *given) || (files->host_mounts && strcmp(given, real.data) == 0)
                   ? 0
                   : path_in_run(files, real.data, value) ?: 1;
    struct stat status;
    if (place != TRACED_ON_HOST || setting->source != GIT_SOURCE_USER ||
        stat(real.data, &status) < 0)
        return 0;
    TRY(absolute_path("/", path.data, &tidy));
    TRY(buf_printf(value, "%s/%zu-%s", files->directory, files->copies->count,
                   strrchr(setting->key, '.') + 1));
    if (S_ISDIR(status.st_mode))
        return setting->use == GIT_FILE ||
                       (setting->use == GIT_HOST_FILE && setting->scope == GIT_SCOPE_REPOSITORY)
                   ? 0
                   : provide_directory(files, setting, (const char *[]){tidy.data, real.data},
                                       value->data);
    bool is_visible = files->host_mounts && host_mounts_contain(files->host_mounts, tidy.data) &&
                      host_mounts_contain(files->host_mounts, real.data);
    return is_visible || setting->use == GIT_HOOKS || setting->use == GIT_TEMPLATES ||
                   (setting->scope == GIT_SCOPE_REPOSITORY &&
                    looks_private(real.data, status.st_mode))
               ? 0
               : git_host_files_copy(files, real.data, value->data);
}

/* Returns 1 if it is a file of the host that the run does not see, such as a key. */
static int show_program(const struct git_host_files *files, const char *path, bool is_users)
{
    AUTO_BUF struct buf tidy = {0}, real = {0};
    struct stat status;
    TRY(absolute_path("/", path, &tidy));
    if (path_is_within(tidy.data, "/usr") || path_is_within(tidy.data, "/bin"))
        return 0;
    int place = TRY(trace_path(tidy.data, files->search->origin, &real));
    if (place != TRACED_ON_HOST || stat(real.data, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    int shown = is_users && is_program(real.data, status.st_mode)
                    ? toolchains_show_for_git(files->host_mounts, files->search, tidy.data)
                    : host_mounts_contain(files->host_mounts, tidy.data);
    return shown < 0 ? shown : !shown;
}

/* Takes the next word of a shell command, less its quotes, and gives what follows it. */
static const char *take_word(const char *text, struct buf *word)
{
    for (int quote = 0; *text && (quote || !strchr(WORD_ENDS, *text)); text++) {
        if (quote ? (unsigned char)*text == quote : strchr("\"'", *text) != NULL)
            quote = quote ? 0 : (unsigned char)*text;
        else if (buf_add(word, *text == '\\' && text[1] ? ++text : text, 1) < 0)
            return NULL;
    }
    return text;
}

static int show_word(const struct git_host_files *files, const char *word, bool is_users)
{
    static const char *const homes[] = {"~/", "$HOME/", "${HOME}/"};
    const char *home = environment_get(files->search->env, "HOME") ?: "";
    for (size_t i = 0; i < COUNT_OF(homes) && *home == '/'; i++) {
        AUTO_BUF struct buf path = {0};
        if (starts_with(word, homes[i]))
            return buf_printf(&path, "%s/%s", home, word + strlen(homes[i]))
                       ?: show_program(files, path.data, is_users);
    }
    return *word == '/' ? show_program(files, word, is_users) : 0;
}

/* A quoted word may be a path with spaces, or a command for `sh -c`, so it is tried as both. */
static int show_words(const struct git_host_files *files, const char *text, bool is_users,
                      bool is_quoted)
{
    int lacks = 0;
    while (*(text += strspn(text, WORD_ENDS "!"))) {
        AUTO_BUF struct buf word = {0};
        if (!(text = take_word(text, &word)))
            return -ENOMEM;
        lacks |= TRY(show_word(files, buf_text(&word), is_users));
        if (!is_quoted && strpbrk(buf_text(&word), WORD_ENDS))
            lacks |= TRY(show_words(files, buf_text(&word), is_users, true));
    }
    return lacks;
}

int git_host_files_show_programs(const struct git_host_files *files,
                                 const struct git_setting *setting)
{
    if (!files->host_mounts)
        return 1;
    return setting->value && strchr(setting->value, '/')
               ? show_words(files, setting->value, setting->source == GIT_SOURCE_USER, false)
               : 0;
}

int git_host_files_show_linked_hooks(const struct git_host_files *files)
{
    AUTO_BUF struct buf hooks = {0};
    if (!files->host_mounts || !files->search->origin)
        return 0;
    TRY(buf_printf(&hooks, "%s/.git/hooks", files->search->origin));
    struct stat status;
    if (lstat(hooks.data, &status) == 0 && S_ISLNK(status.st_mode)) {
        AUTO_BUF struct buf real = {0}, unused = {0};
        int place = trace_path(hooks.data, files->search->origin, &real);
        return place != TRACED_ON_HOST
                   ? place
                   : git_host_files_provide(files,
                                            &(struct git_setting){.key = "core.hookspath",
                                                                  .value = real.data,
                                                                  .use = GIT_HOOKS},
                                            &unused);
    }
    AUTO(closedirp) DIR *directory = opendir(hooks.data);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        AUTO_BUF struct buf path = {0};
        if (entry->d_type != DT_REG && pattern_matches(HOOK_NAMES, entry->d_name))
            TRY(absolute_path(hooks.data, entry->d_name, &path)
                    ?: show_program(files, path.data, true));
    }
    return 0;
}
