#include "snapd/agent/profile.h"

#include "config.h"
#include "fs/base/io.h"
#include "fs/base/spelling.h"
#include "fs/base/utf8.h"
#include "fs/merge/content.h"
#include "snapd/agent/built_in_profiles.h"
#include "snapd/catalog/names.h"
#include "snapd/sandbox/environment.h"

#include <fcntl.h>

#define LIKE "like"
#define SEE_MANUAL "see " DOC_DIRECTORY "/docs/agent.md"

static bool is_plain_name(const json_t *value)
{
    const char *name = json_string_value(value);
    return name && name[strspn(name, ".")] && !strchr(name, '/');
}

static bool are_plain_names(const json_t *list)
{
    JSON_EACH (item, list)
        if (!is_plain_name(item))
            return false;
    return json_is_array(list);
}

static bool is_path_in_home(const json_t *value)
{
    const char *path = json_string_value(value);
    return path && path[strspn(path, ".")] && !strchr("/~", *path) && !strstr(path, "..");
}

/* clang-format off */
static const struct schema login_schema = SCHEMA(struct profile_login,
    FIELD(struct profile_login, file, .is_valid = is_plain_name),
    FIELD(struct profile_login, fields));

#define R struct profile_api
static const struct schema api_schema = SCHEMA(R,
    FIELD(R, url),
    FIELD(R, url_names),
    FIELD(R, keys),
    FIELD(R, keys_without_login),
    FIELD(R, url_file, .is_valid = is_plain_name),
    FIELD(R, url_line),
    FIELD(R, url_defaults),
    FIELD(R, login));
#undef R

#define R struct profile
const struct schema profile_schema = SCHEMA(R,
    FIELD(R, command),
    FIELD(R, no_prompts),
    FIELD(R, directory, .is_valid = is_path_in_home),
    FIELD(R, directory_variable),
    FIELD(R, home_variable),
    FIELD(R, settings),
    FIELD(R, kept, .is_valid = are_plain_names),
    FIELD(R, variables),
    RECORD_FIELD(R, login, &login_schema),
    RECORD_FIELD(R, api, &api_schema),
    RECORD_FIELD(R, options, &run_options_schema));
#undef R
/* clang-format on */

struct source {
    const char *path, *name;
    struct error *error;
};

static int check_keys(const struct source *source, const struct schema *schema, json_t *object);

static int check_value(const struct source *source, const struct schema *schema,
                       const struct field *field, json_t *value)
{
    if (field->schema && json_is_object(value))
        return check_keys(source, field->schema, value);
    AUTO_FREE void *record = calloc(1, schema->size);
    AUTO_JSON json_t *alone = json_pack("{s:O}", field->name, value);
    TRY(record && alone ? 0 : -ENOMEM);
    int r = schema_decode(schema, alone, 0, record);
    schema_release(schema, record);
    return r != -EBADMSG ? r
                         : FAIL_HINT(source->error, -EINVAL, SEE_MANUAL,
                                     "%s: \"%s\" of %s cannot have that value", source->path,
                                     field->name, source->name);
}

static int check_keys(const struct source *source, const struct schema *schema, json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        struct suggestion nearest = {.typed = key};
        const struct field *field = schema->fields;
        for (; field->name && strcmp(field->name, key) != 0; field++)
            suggestion_offer(&nearest, field->name);
        TRY(field->name
                ? check_value(source, schema, field, value)
                : FAIL_HINT(source->error, -EINVAL,
                            nearest.best ? phrase("did you mean \"%s\"?", nearest.best).text
                                         : SEE_MANUAL,
                            "%s: %s has the unknown key \"%s\"", source->path, source->name, key));
    }
    return 0;
}

static int read_own(char *const *variables, struct buf *path, json_t **out, struct error *error)
{
    const char *configuration = environment_get(variables, "XDG_CONFIG_HOME") ?: "";
    TRY(*configuration == '/'
            ? buf_printf(path, "%s", configuration)
            : buf_printf(path, "%s/.config", environment_identity(variables).home));
    TRY(buf_printf(path, "/snapfs/agents.json"));
    AUTO_BUF struct buf bytes = {0};
    int r = ok_if_missing(read_file(AT_FDCWD, path->data, &bytes));
    if (r < 0)
        return FAIL_ERRNO(error, r, "cannot read %s", path->data);
    const char *text = buf_text(&bytes);
    text += utf8_mark_length(text);
    json_error_t problem;
    *out =
        json_loads(text[strspn(text, " \t\r\n")] ? text : "{}", JSON_REJECT_DUPLICATES, &problem);
    if (!*out)
        return FAIL(error, -EINVAL, "%s:%d: %s", path->data, problem.line, problem.text);
    return json_is_object(*out) ? 0
                                : FAIL_HINT(error, -EINVAL, "write {\"NAME\": {...}}",
                                            "%s is not a JSON object", path->data);
}

static int refuse_name(const struct source *source, const char *name, json_t *known)
{
    AUTO_BUF struct buf names = {0};
    const char *key;
    json_t *value;
    json_object_foreach (known, key, value)
        TRY(buf_printf(&names, "%s, ", key));
    error_format(source->error, 0, "no agent profile is called \"%s\"", name);
    error_hint(source->error, "there are %sand %s can add more; snapfs agent -- COMMAND needs none",
               names.data, source->path);
    return -ENOENT;
}

/* The user's keys replace those of the built-in profile of the same name, or of the one in LIKE. */
static int combine(const struct source *source, json_t *built_in, json_t *all_own, json_t **out)
{
    json_t *own = json_object_get(all_own, source->name);
    const char *like = json_text(own, LIKE);
    json_t *base = json_object_get(built_in, like ?: source->name);
    if (!base && (like || !own))
        return !like && json_object_update_missing(built_in, all_own) < 0
                   ? -ENOMEM
                   : refuse_name(source, like ?: source->name, built_in);
    if (own && !json_is_object(own))
        return FAIL(source->error, -EINVAL, "%s: %s is not a JSON object", source->path,
                    source->name);
    *out = base ? json_incref(base) : json_object();
    if (like)
        json_object_del(own, LIKE);
    TRY(check_keys(source, &profile_schema, own));
    return own && json_object_update_recursive(*out, own) < 0 ? -ENOMEM : 0;
}

/* Returns a key that the others call for, or NULL. */
static const char *find_missing(const struct profile *profile)
{
    const struct profile_api *api = &profile->api;
    if (!profile->command.count)
        return "command";
    if (profile->login.file && !profile->login.fields.count)
        return "login.fields";
    if (api->login && !profile->login.file)
        return "login.file";
    if ((api->url_line || api->url_defaults) && !api->url_file)
        return "api.url_file";
    if ((api->keys.count || api->keys_without_login.count) && !api->url_names.count)
        return "api.url_names";
    bool has_files =
        profile->settings.count || profile->kept.count || profile->login.file || api->url_file;
    return has_files && !profile->directory ? "directory" : NULL;
}

int profile_load(const char *name, char *const *variables, struct profile *out, struct error *error)
{
    AUTO_BUF struct buf path = {0};
    AUTO_JSON json_t *built_in = NULL, *own = NULL, *combined = NULL;
    TRY(json_decode(BUILT_IN_PROFILES, strlen(BUILT_IN_PROFILES), &built_in));
    TRY(read_own(variables, &path, &own, error));
    struct source source = {path.data, name, error};
    TRY(combine(&source, built_in, own, &combined) ?: name_check(name, error));
    TRY(schema_decode(&profile_schema, combined, 0, out));
    const char *missing = find_missing(out);
    return missing ? FAIL(error, -EINVAL, "%s: %s lacks \"%s\"", path.data, name, missing) : 0;
}
