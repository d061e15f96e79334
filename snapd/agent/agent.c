#include "snapd/agent/agent.h"

#include "fs/base/absolute_path.h"
#include "fs/base/directory.h"
#include "fs/base/log.h"
#include "fs/base/user_namespace.h"
#include "fs/base/utf8.h"
#include "fs/merge/content.h"
#include "snapd/agent/locate.h"
#include "snapd/agent/withhold.h"
#include "snapd/core/options.h"
#include "snapd/sandbox/environment.h"
#include "snapd/sandbox/host_mounts.h"

#include <fcntl.h>
#include <fnmatch.h>

#define KEPT_DIRECTORY ".local/state/snapfs/agents"
#define BLANKS " \t\r\n"

enum {
    KEY_END = 20 /* by so many last characters, Claude Code remembers which keys it may use */
};

/* What agent_open() works with. */
struct opening {
    struct agent *agent;
    char *const *variables;
    struct buf directory;  /* the user's own */
    struct buf login_text; /* which may hold a key */
    struct error *error;
};

static void opening_release(struct opening *opening)
{
    buf_free(&opening->directory);
    buf_free(&opening->login_text);
}

/* The daemon has no right to the files of an image's users but in their namespace. */
static int with_access(struct agent *agent, int (*work)(void *context), void *context)
{
    return agent->owner.is_other ? user_namespace_call(agent->owner.user_namespace, work, context)
                                 : work(context);
}

static int remove_directory(void *context)
{
    const struct agent *agent = context;
    return remove_tree(agent->shared, agent->source.text);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    if (agent->fd >= 0)
        with_access(agent, remove_directory, agent);
    close_fd(&agent->fd);
    close_fd(&agent->shared);
    strings_free(&agent->kept);
    buf_free(&agent->directory);
    strings_free(&agent->secrets);
    strings_free(&agent->variables);
    strings_free(&agent->passed);
    api_route_release(&agent->api);
    login_release(&agent->login);
    settings_free(&agent->settings);
    profile_release(&agent->profile);
    free(agent->name);
    free(agent);
}

static const char *path_in(char *const *variables, const char *name)
{
    const char *value = name ? environment_get(variables, name) : NULL;
    return value && *value == '/' ? value : NULL;
}

static int read_files(struct opening *opening)
{
    struct agent *agent = opening->agent;
    const struct profile *profile = &agent->profile;
    const char *moved = path_in(opening->variables, profile->directory_variable),
               *home = path_in(opening->variables, profile->home_variable)
                           ?: environment_identity(opening->variables).home;
    TRY(moved ? buf_printf(&opening->directory, "%s", moved)
              : buf_printf(&opening->directory, "%s/%s", home, profile->directory));
    TRY(settings_find(&profile->settings, opening->directory.data, moved ?: home, &agent->settings,
                      opening->error));
    if (!profile->login.file)
        return 0;
    ARRAY_EACH (setting, &agent->settings)
        if (strcmp(setting->name, profile->login.file) == 0)
            return FAIL_HINT(opening->error, -EINVAL, "name the settings more narrowly",
                             "the settings of %s include its login, %s", agent->name,
                             setting->name);
    return login_open(&profile->login, opening->directory.data, &agent->login,
                      &opening->login_text);
}

static bool is_json(const char *file)
{
    return fnmatch("*.json*", file, 0) == 0;
}

/* A place is a variable's name, or FILE:PATH. Returns the text of that file, or NULL. */
static struct buf *file_at(struct opening *opening, const char *place)
{
    const struct agent *agent = opening->agent;
    struct phrase file = phrase("%.*s", (int)strcspn(place, ":"), place);
    ARRAY_EACH (setting, &agent->settings)
        if (strcmp(setting->name, file.text) == 0)
            return &setting->text;
    return strcmp(agent->profile.login.file ?: "", file.text) == 0 ? &opening->login_text : NULL;
}

/* Returns 1 with what is set there. */
static int look_up(struct opening *opening, const char *place, struct token *out)
{
    const char *path = strchr(place, ':');
    if (path) {
        const struct buf *text = file_at(opening, place);
        return text ? locate_setting(buf_text(text),
                                     is_json(phrase("%.*s", (int)(path - place), place).text),
                                     path + 1, out)
                    : 0;
    }
    const char *value = environment_get(opening->variables, place) ?: "";
    *out = (struct token){value + strspn(value, BLANKS), strlen(value + strspn(value, BLANKS))};
    while (out->length && strchr(BLANKS, out->start[out->length - 1]))
        out->length--;
    return out->length > 0;
}

/* Sets a variable of the run's, or replaces a setting if the file has it. */
static int put_at(struct opening *opening, const char *place, const char *value)
{
    struct token old;
    if (!strchr(place, ':'))
        return environment_set(&opening->agent->variables, place, value);
    if (!TRY(look_up(opening, place, &old)))
        return 0;
    struct buf *text = file_at(opening, place);
    AUTO_BUF struct buf before = *text;
    *text = (struct buf){0};
    return buf_add(text, before.data, (size_t)(old.start - before.data))
               ?: buf_printf(text, "%s%s", value, old.start + old.length);
}

static int replace_all(struct buf *text, const char *old, const char *new)
{
    AUTO_BUF struct buf replaced = {0};
    const char *at = buf_text(text);
    for (const char *found; (found = strstr(at, old)); at = found + strlen(old))
        TRY(buf_add(&replaced, at, (size_t)(found - at)) ?: buf_printf(&replaced, "%s", new));
    TRY(buf_printf(&replaced, "%s", at));
    buf_resize(text, 0);
    return buf_add(text, replaced.data, replaced.length);
}

static int hide_key(struct agent *agent, const struct api_key *key)
{
    size_t length = strlen(key->value);
    ARRAY_EACH (setting, &agent->settings) {
        if (!setting->is_text || length < KEY_END)
            continue;
        TRY(replace_all(&setting->text, key->value, key->stand_in));
        TRY(replace_all(&setting->text, key->value + length - KEY_END,
                        strchr(key->stand_in, '\0') - KEY_END));
    }
    return 0;
}

static int take_keys(struct opening *opening, const struct strings *places)
{
    struct agent *agent = opening->agent;
    ARRAY_EACH (place, places) {
        AUTO_BUF struct buf value = {0};
        struct token found;
        if (!TRY(look_up(opening, *place, &found)))
            continue;
        TRY(buf_add(&value, found.start, found.length));
        TRY(api_route_add_key(&agent->api, *place, value.data, opening->error));
        const struct api_key *key = ARRAY_LAST(&agent->api.keys);
        TRY(strings_printf(&agent->secrets, "%s=%s", *place, key->value));
        TRY(put_at(opening, *place, key->stand_in));
    }
    return 0;
}

static int choose_server(struct opening *opening)
{
    struct agent *agent = opening->agent;
    const struct profile_api *api = &agent->profile.api;
    AUTO_BUF struct buf url = {0}, inner = {0};
    struct token found;
    ARRAY_EACH (place, &api->url_names)
        if (!url.length && TRY(look_up(opening, *place, &found)))
            TRY(buf_add(&url, found.start, found.length));
    if (!url.length && !agent->api.keys.count)
        return 0;
    if (!url.length && !api->url)
        return FAIL(opening->error, -EINVAL, "%s has a key, but neither \"api.url\" nor %s",
                    agent->name, *api->url_names.items);
    TRY(api_route_set_url(&agent->api, url.data ?: api->url, opening->error));
    agent->has_own_server =
        agent->api.keys.count && url.length && !starts_with(api->url ?: "", agent->api.url.data);
    TRY(api_route_inner_url(&agent->api, &inner));
    ARRAY_EACH (place, &api->url_names)
        TRY(put_at(opening, *place, inner.data));
    return 0;
}

static int fill_in(const struct agent *agent, struct buf *text)
{
    AUTO_BUF struct buf url = {0};
    TRY(api_route_inner_url(&agent->api, &url) ?: replace_all(text, "$URL", url.data));
    return agent->api.keys.count ? replace_all(text, "$KEY", agent->api.keys.items->stand_in) : 0;
}

/* A line goes at the top, before any table, unless the file has that setting already. */
static int add_line(const struct agent *agent, const char *line, const char *old, struct buf *out)
{
    struct phrase name = phrase("%.*s", (int)strcspn(line, " ="), line);
    if (!TRY(locate_setting(old, false, name.text, &(struct token){0})))
        TRY(buf_printf(out, "%s\n", line) ?: fill_in(agent, out));
    return buf_printf(out, "%s", old);
}

/* A file that is not plain JSON, as one with comments, stays as it is. */
static int add_defaults(const struct agent *agent, const json_t *defaults, const char *old,
                        struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    AUTO_JSON json_t *own = json_loads(*old ? old : "{}", 0, NULL), *merged = NULL;
    TRY(json_encode((json_t *)defaults, &text) ?: fill_in(agent, &text));
    TRY(json_decode(text.data, text.length, &merged));
    return json_object_update_recursive(merged, own) < 0 ? buf_printf(out, "%s", old)
                                                         : json_encode(merged, out);
}

static int edit_url_file(struct agent *agent)
{
    const struct profile_api *api = &agent->profile.api;
    struct setting *setting;
    TRY(settings_get(&agent->settings, api->url_file, &setting));
    AUTO_BUF struct buf text = setting->text;
    setting->text = (struct buf){0};
    const char *old = buf_text(&text);
    old += utf8_mark_length(old);
    return api->url_line ? add_line(agent, api->url_line, old, &setting->text)
                         : add_defaults(agent, api->url_defaults, old, &setting->text);
}

/* An agent that reads its key from the login's file gets one with the stand-in, and no tokens. */
static int replace_login(struct agent *agent)
{
    struct setting *setting;
    login_release(&agent->login);
    TRY(settings_get(&agent->settings, agent->profile.login.file, &setting));
    return json_encode(agent->profile.api.login, &setting->text) ?: fill_in(agent, &setting->text);
}

static int edit_settings(struct agent *agent)
{
    ARRAY_EACH (key, &agent->api.keys)
        TRY(hide_key(agent, key));
    ARRAY_EACH (setting, &agent->settings) {
        AUTO_BUF struct buf text = setting->text;
        setting->text = (struct buf){0};
        TRY(withhold_credentials(buf_text(&text), STAND_IN, &setting->text));
    }
    const struct profile_api *api = &agent->profile.api;
    TRY(agent->api.url.length && (api->url_line || api->url_defaults) ? edit_url_file(agent) : 0);
    return agent->api.keys.count && api->login ? replace_login(agent) : 0;
}

static struct phrase name_of(const char *variable)
{
    return phrase("%.*s", (int)strcspn(variable, "="), variable);
}

static int pass_variables(struct agent *agent, char *const *variables)
{
    for (; *variables; variables++)
        ARRAY_EACH (pattern, &agent->profile.variables)
            if (strchr(*variables, '=') && fnmatch(*pattern, name_of(*variables).text, 0) == 0)
                TRY(strings_add(&agent->passed, *variables));
    return 0;
}

int agent_open(const char *name, char *const *variables, struct agent **out, struct error *error)
{
    AUTO_AGENT struct agent *agent = malloc(sizeof(*agent));
    if (!agent)
        return -ENOMEM;
    *agent = (struct agent){.name = strdup(name), .shared = -1, .fd = -1};
    const struct profile *profile = &agent->profile;
    AUTO(opening_release) struct opening opening = {agent, variables, .error = error};
    TRY(agent->name ? profile_load(name, variables, &agent->profile, error) : -ENOMEM);
    TRY(profile->directory ? read_files(&opening) : 0);
    TRY(take_keys(&opening, &profile->api.keys));
    TRY(login_exists(&agent->login) ? 0 : take_keys(&opening, &profile->api.keys_without_login));
    TRY(choose_server(&opening) ?: edit_settings(agent) ?: pass_variables(agent, variables));
    TRY(login_list_secrets(&agent->login, &agent->secrets));
    *out = STEAL(agent);
    return 0;
}

/* A workspace's default of the host's network is not for an agent. */
int agent_merge_options(const struct agent *agent, const struct run_options *defaults,
                        const struct run_options *given, const char *directory,
                        struct run_options *out, struct error *error)
{
    AUTO_RUN_OPTIONS struct run_options own = {0};
    struct run_options usual = *defaults, profile = agent->profile.options; /* borrowed */
    usual.net = NULL;
    if (agent->has_own_server)
        profile.allow = no_options.allow;
    TRY(options_merge(&usual, &profile, NULL, &own, error));
    TRY(options_merge(&own, given, directory, out, error));
    return agent->api.url.length && out->net
               ? FAIL_HINT(error, -EINVAL, "--allow opens more hosts",
                           "%s reaches its API through snapfs, and so cannot have --net %s",
                           agent->name, out->net)
               : 0;
}

int agent_place(struct agent *agent, const char *home)
{
    const struct profile *profile = &agent->profile;
    if (!profile->directory)
        return 0;
    TRY(absolute_path(home, profile->directory, &agent->directory));
    ARRAY_EACH (name, &profile->kept) {
        AUTO_BUF struct buf path = {0};
        TRY(absolute_path(home, phrase(KEPT_DIRECTORY "/%s/%s", agent->name, *name).text, &path));
        TRY(strings_add(&agent->kept, path.data));
    }
    return profile->directory_variable
               ? environment_set(&agent->variables, profile->directory_variable,
                                 agent->directory.data)
               : 0;
}

static int set_variable(const char *variable, bool replaces, struct strings *env)
{
    struct phrase name = name_of(variable);
    return replaces || !environment_get(strings_array(env), name.text)
               ? environment_set(env, name.text, strchr(variable, '=') + 1)
               : 0;
}

/* A path of the host, such as that of the user's shell, means nothing in an image. */
int agent_set_environment(const struct agent *agent, bool in_image, struct strings *env)
{
    ARRAY_EACH (variable, &agent->passed)
        TRY(in_image && strstr(*variable, "=/") ? 0 : set_variable(*variable, false, env));
    ARRAY_EACH (variable, &agent->variables)
        TRY(set_variable(*variable, true, env));
    return 0;
}

static int give_to_owner(const struct agent_owner *owner, int directory, const char *name)
{
    struct stat status;
    if (!owner->is_other || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_uid == owner->uid)
        return 0;
    return fchownat(directory, name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) < 0 ? last_error()
                                                                                      : 0;
}

static int give_all_to_owner(const struct agent_owner *owner, int directory, const char *name)
{
    AUTO_CLOSE int below = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    TRY(below < 0 ? 0 : list_directory(below, &names));
    ARRAY_EACH (each, &names)
        TRY(give_all_to_owner(owner, below, *each));
    return give_to_owner(owner, directory, name);
}

static int give_directory(void *context)
{
    const struct agent *agent = context;
    return agent->owner.is_other
               ? give_all_to_owner(&agent->owner, agent->shared, agent->source.text)
               : 0;
}

static int sync_login(void *context)
{
    struct agent *agent = context;
    TRY(login_sync(&agent->login, agent->fd, &agent->secrets));
    return agent->login.profile
               ? give_to_owner(&agent->owner, agent->fd, agent->login.profile->file)
               : 0;
}

int agent_install(struct agent *agent, struct keeper *keeper, const char *run, struct error *error)
{
    if (!agent->profile.directory)
        return 0;
    TRY(keeper_await(keeper, error));
    agent->source = phrase("%s", run);
    agent->shared = TRY(keeper_shared_directory(keeper));
    if (mkdirat(agent->shared, run, 0700) < 0 ||
        (agent->fd = openat(agent->shared, run, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return last_error();
    TRY(settings_write(&agent->settings, agent->fd, error));
    settings_free(&agent->settings);
    ARRAY_EACH (path, &agent->kept)
        if (symlinkat(*path, agent->fd, strrchr(*path, '/') + 1) < 0)
            return FAIL_ERRNO(error, last_error(), "cannot keep %s", *path);
    return login_sync(&agent->login, agent->fd, &agent->secrets)
               ?: with_access(agent, give_directory, agent);
}

bool agent_sync_login(struct agent *agent)
{
    size_t known = agent->secrets_reported;
    int r = with_access(agent, sync_login, agent);
    if (r < 0 && !agent->failing)
        log_line("cannot keep %s up to date: %s", agent->login.path.data, error_text(r));
    agent->failing = r < 0;
    agent->secrets_reported = agent->secrets.count;
    return agent->secrets.count > known;
}
