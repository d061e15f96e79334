/*
 * What the user's system and global files set becomes the run's system file. Every git and libgit2
 * reads that, whatever a program does to its environment, and the workspace's own files override
 * it, as the repository's does on the host. A workspace has a copy of the repository's file, which
 * is left alone: what must override that goes into a second file, which a variable includes.
 *
 * Those are the caller's own GIT_CONFIG_* settings, the paths that differ in a run, and signing. A
 * run has no key, so signing is off, but only in the project's repositories: a test that makes a
 * repository and a key of its own can still sign.
 */
#include "snapd/git/run_config.h"

#include "fs/base/glob.h"
#include "snapd/git/host_files.h"
#include "snapd/git/lfs.h"
#include "snapd/git/program.h"
#include "snapd/sandbox/environment.h"

#include <string.h>
#include <xxhash.h>

#define SYSTEM_FILE "/etc/gitconfig"
#define DIRECTORY "/etc/gitconfig.d"
#define EMPTY_FILE DIRECTORY "/empty"
#define FILTER_COMMANDS "filter.*.@(clean|smudge|process)"
#define UNSIGNED                                                                            \
    "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n\tforcesignannotated = false\n" \
    "[push]\n\tgpgsign = false\n"
#define WITHHELD_FILTER \
    "echo 'snapfs: runs do not get this git filter, as its command holds a credential' >&2; false"
#define REJECTED "# git rejects your configuration; git config --list in the origin says why\n[\n"

struct composer {
    const struct git_run_request *request;
    struct git_run_config *out;
    struct git_settings settings;
    struct git_host_files host;
    struct buf defaults, system; /* the system file's first lines, and the rest */
    struct buf repository;       /* overrides in the project's top repository */
    struct buf command;          /* overrides everywhere */
    bool signs, has_more_than_identity;
};

static void composer_release(struct composer *composer)
{
    git_settings_release(&composer->settings);
    buf_free(&composer->defaults);
    buf_free(&composer->system);
    buf_free(&composer->repository);
    buf_free(&composer->command);
}

void git_run_config_release(struct git_run_config *config)
{
    view_files_free(&config->files);
    strings_free(&config->variables);
    strings_free(&config->recorded);
}

static bool is_in_image(const struct composer *composer)
{
    return !composer->request->host_mounts;
}

/* An image without an origin brings its own repository, which the host's programs never saw. */
static bool applies(const struct composer *composer, const struct git_setting *setting)
{
    if (setting->source == GIT_SOURCE_CHOSEN || !is_in_image(composer))
        return setting->source != GIT_SOURCE_CHOSEN;
    return setting->use != GIT_HOST_COMMAND && setting->use != GIT_HOST_FILE &&
           (composer->request->search.origin ||
            (setting->scope != GIT_SCOPE_SYSTEM && !pattern_matches("filter.*", setting->key)));
}

/* Whether it is what counts on the host, though the workspace's copy sets the same key. */
static bool overrides_carried(const struct composer *composer, const struct git_setting *setting)
{
    if (git_settings_get(&composer->settings, setting->key) != setting)
        return false;
    ARRAY_EACH (other, &composer->settings.items)
        if (other->is_carried && strcmp(other->key, setting->key) == 0)
            return true;
    return false;
}

static int put(struct composer *composer, const struct git_setting *setting, const char *value)
{
    bool overrides = setting->scope == GIT_SCOPE_REPOSITORY && overrides_carried(composer, setting);
    if (setting->is_carried && (!overrides || value == setting->value))
        return 0;
    composer->has_more_than_identity |= !pattern_matches(GIT_IDENTITY_KEYS, setting->key);
    return git_setting_write(setting->key, value,
                             setting->scope == GIT_SCOPE_COMMAND ? &composer->command
                             : overrides                         ? &composer->repository
                                                                 : &composer->system);
}

/*
 * git passes a file through as it is when a filter fails, so it would store what was to be
 * encrypted, or check out the cipher. A required filter stops it, but needs both directions.
 */
static int require_filter(struct composer *composer, const char *key)
{
    static const char *const lines[][2] = {
        {"clean", "cat"}, {"smudge", "cat"}, {"required", "true"}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        AUTO_BUF struct buf other = {0};
        TRY(buf_printf(&other, "%.*s.%s", (int)(strrchr(key, '.') - key), key, lines[i][0]));
        if (!git_settings_get(&composer->settings, other.data))
            TRY(git_setting_write(other.data, lines[i][1], &composer->defaults));
    }
    composer->has_more_than_identity = true;
    return 0;
}

static int put_command(struct composer *composer, const struct git_setting *setting)
{
    bool lacks = TRY(git_host_files_show_programs(&composer->host, setting));
    if (lacks && pattern_matches(FILTER_COMMANDS, setting->key))
        TRY(require_filter(composer, setting->key));
    return put(composer, setting, setting->value);
}

static int put_path(struct composer *composer, const struct git_setting *setting)
{
    AUTO_BUF struct buf value = {0};
    const struct tree *tree = composer->request->tree;
    int differs = TRY(git_host_files_provide(&composer->host, setting, &value));
    /* `init --home` may have copied the user's file, whose path leads to nothing in a run. */
    if (differs && tree && setting->scope == GIT_SCOPE_GLOBAL &&
        git_settings_get(&composer->settings, setting->key) == setting &&
        git_home_mentions(tree, setting->value))
        TRY(git_setting_write(setting->key, value.data, &composer->repository));
    return put(composer, setting, differs ? value.data : setting->value);
}

static int put_setting(struct composer *composer, const struct git_setting *setting)
{
    switch (setting->use) {
    case GIT_WITHHELD:
        return !setting->is_carried && pattern_matches(FILTER_COMMANDS, setting->key) &&
                       !git_text_has_secret(setting->key)
                   ? require_filter(composer, setting->key)
                         ?: put(composer, setting, WITHHELD_FILTER)
                   : 0;
    case GIT_SIGNING:
        composer->signs |= git_is_true(setting->value);
        return git_setting_write(setting->key, "false", &composer->system);
    case GIT_COMMAND:
    case GIT_HOST_COMMAND:
        return put_command(composer, setting);
    case GIT_PLAIN:
        /* Storage outside the repository holds other projects' files, so a run keeps its own. */
        return put(composer, setting,
                   pattern_matches("lfs.storage", setting->key) &&
                           lfs_storage_is_outside(setting->value ?: "")
                       ? "lfs"
                       : setting->value);
    default:
        return put_path(composer, setting);
    }
}

/* git reads these of its own accord, in a home that the run does not have. */
static int put_usual_file(struct composer *composer, const char *key, const char *name)
{
    AUTO_BUF struct buf path = {0};
    const struct git_setting *setting = git_settings_get(&composer->settings, key);
    if ((setting && !setting->is_carried) ||
        !TRY(git_user_file(composer->request->search.env, name, &path)) ||
        access(path.data, R_OK) < 0)
        return 0;
    AUTO_BUF struct buf value = {0};
    bool found = TRY(git_host_files_provide(
        &composer->host, &(struct git_setting){.key = key, .value = path.data, .use = GIT_FILE},
        &value));
    composer->has_more_than_identity = true;
    return git_setting_write(key, found ? value.data : path.data, &composer->defaults);
}

static int put_settings(struct composer *composer)
{
    if (composer->settings.is_broken) {
        composer->has_more_than_identity = true;
        return buf_printf(&composer->system, REJECTED);
    }
    TRY(put_usual_file(composer, "core.excludesfile", "ignore"));
    TRY(put_usual_file(composer, "core.attributesfile", "attributes"));
    ARRAY_EACH (setting, &composer->settings.items)
        TRY(applies(composer, setting) ? put_setting(composer, setting) : 0);
    TRY(git_host_files_show_linked_hooks(&composer->host));
    return is_in_image(composer)
               ? 0
               : git_host_files_copy(&composer->host, "/etc/gitattributes", "/etc/gitattributes");
}

static int add_file(struct composer *composer, const char *name, const char *text, struct buf *path)
{
    TRY(buf_printf(path, "%s/%s", composer->host.directory, name));
    return view_files_add(&composer->out->files, MOUNT_PLAN_FILE, path->data, text);
}

/* A git with a system file of its own may be a script that insists on it, whatever the variable. */
static int replace_system_file(struct composer *composer)
{
    struct host_mounts *host_mounts = composer->request->host_mounts;
    const struct git_setting *first = composer->settings.items.items;
    if (!first || first->scope != GIT_SCOPE_SYSTEM || first->source != GIT_SOURCE_USER ||
        !*first->file || strcmp(first->file, SYSTEM_FILE) == 0)
        return 0;
    return host_mounts_contain(host_mounts, first->file)
               ? host_mounts_withhold(host_mounts, first->file, SYSTEM_FILE)
           : composer->settings.is_elsewhere
               ? host_mounts_add_stand_in(host_mounts, first->file, SYSTEM_FILE)
               : 0;
}

/* A file with a credential may lie in a toolchain, or among the hooks. */
static int withhold_originals(struct composer *composer)
{
    bool needs_empty = false;
    TRY(replace_system_file(composer));
    ARRAY_EACH (setting, &composer->settings.items) {
        if (setting->use != GIT_WITHHELD || !*setting->file)
            continue;
        needs_empty |=
            TRY(host_mounts_withhold(composer->request->host_mounts, setting->file, EMPTY_FILE));
    }
    return needs_empty ? view_files_add(&composer->out->files, MOUNT_PLAN_FILE, EMPTY_FILE, "") : 0;
}

static int add_system_file(struct composer *composer)
{
    struct git_run_config *out = composer->out;
    if (is_in_image(composer) && !composer->has_more_than_identity)
        return 0; /* which it has in variables */
    TRY(buf_printf(&composer->defaults, "%s", buf_text(&composer->system)));
    if (is_in_image(composer))
        return view_files_add(&out->files, MOUNT_PLAN_FILE, GIT_IMAGE_FILE,
                              composer->defaults.data);
    if (composer->settings.is_elsewhere)
        TRY(environment_set(&out->variables, "GIT_CONFIG_SYSTEM", SYSTEM_FILE));
    return composer->defaults.length || composer->settings.items.count ||
                   composer->settings.is_elsewhere
               ? view_files_add(&out->files, MOUNT_PLAN_FILE, SYSTEM_FILE,
                                buf_text(&composer->defaults))
               : 0;
}

/* Has the overrides include a text in the repositories whose git directory is the project's
 * `below`. */
static int include_in_project(struct composer *composer, const char *below, const char *name,
                              const char *text, struct buf *overrides)
{
    AUTO_BUF struct buf key = {0}, path = {0};
    TRY(buf_printf(&key, "includeif.gitdir:"));
    TRY(glob_add_literal(&key, composer->request->project));
    TRY(buf_printf(&key, "/%s.path", below) ?: add_file(composer, name, text, &path));
    return git_setting_write(key.data, path.data, overrides);
}

static int add_overrides(struct composer *composer)
{
    const struct git_run_request *request = composer->request;
    AUTO_BUF struct buf overrides = {0}, path = {0};
    if (composer->repository.length)
        TRY(include_in_project(composer, ".git", "repository", composer->repository.data,
                               &overrides));
    TRY(buf_printf(&overrides, "%s", buf_text(&composer->command)));
    if (request->tree && git_home_may_sign(request->tree, composer->signs))
        TRY(buf_printf(&overrides, UNSIGNED));
    else if (request->tree && (composer->signs || git_project_may_sign(request->tree)))
        TRY(include_in_project(composer, "", "unsigned", UNSIGNED, &overrides));
    if (!overrides.length)
        return 0;
    /* Unlike GIT_CONFIG_COUNT, every git knows this one, and programs add to it. */
    return add_file(composer, "overrides", overrides.data, &path)
               ?: strings_printf(&composer->out->variables,
                                 "GIT_CONFIG_PARAMETERS='include.path=%s'", path.data);
}

/* Settings in variables may hold tokens, so only those that the run got are written out again. */
static int record_variables(struct composer *composer)
{
    AUTO_STRINGS struct strings all = {0};
    struct strings *out = &composer->out->recorded;
    size_t count = 0;
    TRY(git_program_environment(composer->request->search.env, &all));
    ARRAY_EACH (variable, &all)
        if (!pattern_matches("GIT_CONFIG_!(@(GLOBAL|SYSTEM|NOSYSTEM)=*)", *variable))
            TRY(strings_add(out, *variable));
    ARRAY_EACH (setting, &composer->settings.items) {
        if (setting->scope != GIT_SCOPE_COMMAND || setting->source != GIT_SOURCE_USER ||
            setting->use == GIT_WITHHELD)
            continue;
        TRY(strings_printf(out, "GIT_CONFIG_KEY_%zu=%s", count, setting->key));
        TRY(strings_printf(out, "GIT_CONFIG_VALUE_%zu=%s", count++, setting->value ?: "true"));
    }
    return count ? strings_printf(out, "GIT_CONFIG_COUNT=%zu", count) : 0;
}

static uint64_t hash_files(const struct view_files *files)
{
    uint64_t hash = 0;
    ARRAY_EACH (file, files)
        hash = XXH3_64bits_withSeed(file->content, strlen(file->content), hash);
    return hash;
}

int git_run_config_make(const struct git_run_request *request, struct git_run_config *out)
{
    AUTO(composer_release) struct composer composer = {.request = request, .out = out};
    composer.host =
        (struct git_host_files){.search = &request->search,
                                .project = request->project,
                                .directory = request->host_mounts ? DIRECTORY : GIT_IMAGE_DIRECTORY,
                                .host_mounts = request->host_mounts,
                                .copies = &out->files};
    if (request->brought)
        return buf_printf(&composer.system, "%s", request->brought)
                   ?: add_system_file(&composer) ?: add_overrides(&composer);
    TRY(git_settings_read(request->search.env, request->search.origin, &composer.settings));
    composer.host.program = composer.settings.program;
    TRY(put_settings(&composer));
    TRY(add_system_file(&composer) ?: add_overrides(&composer));
    TRY(request->host_mounts ? withhold_originals(&composer) : 0);
    out->hash = composer.has_more_than_identity ? hash_files(&out->files) : 0;
    return record_variables(&composer);
}
