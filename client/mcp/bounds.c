/*
 * No tool takes an option that opens a sandbox: those come from the user's flags, and from the
 * defaults that the user gave a workspace. This file closes the indirect ways: another project's
 * workspaces, rolling back the user's directory, a longer timeout, and replaying or restarting, on
 * the model's files, a run that the user had given more.
 */
#include "client/mcp/bounds.h"

#include "client/flows/project.h"
#include "client/flows/ref.h"
#include "client/proto/run_options.h"
#include "fs/base/clock.h"
#include "fs/base/lock.h"
#include "fs/base/spelling.h"
#include "fs/base/units.h"

#define DEFAULT_TIMEOUT "30m"

int bounds_origin(struct tool_call *call, const char **out)
{
    static struct mutex lock;
    static char *origin; /* lock; set once */
    const char *project = call->settings->project;
    GUARD(&lock);
    if (project && !origin) {
        struct snapfs_streams streams = SNAPFS_STREAMS_INIT;
        streams.cancel = call->settings->stop;
        AUTO_CLOSE __attribute__((unused)) int turn = project_lock(project);
        TRY(project_open(project, &streams, &call->answer));
        if (!(origin = strdup(json_text(call->answer, "origin") ?: project)))
            return -ENOMEM;
    }
    *out = origin;
    return 0;
}

/*
 * The answer has the ref's `workspace` and `origin`, and `with_origin` for the name of an imported
 * workspace. A name is found without a look at the directory, which may be gone.
 */
static int locate(const char *ref, json_t **answer)
{
    if (strchr(ref, '@') || ref_is_of_run(ref))
        return call_verb(answer, "list", "{s:s, s:i}", "ref", ref, "depth", 0);
    if (ref_is_of_origin(ref))
        return call_verb(answer, "locate", "{s:s}", "workspace", ref);
    return call_verb(answer, "locate", "{s:s, s:s}", "workspace", ".", "dot", ref);
}

static struct phrase start_of(const json_t *run)
{
    return phrase("%s@before", json_text(run, "run") ?: "");
}

static int refuse_other_project(struct tool_call *call, const char *given)
{
    return refuse(&call->answer, -EACCES, "the workspaces tool lists this one's",
                  "%s belongs to another project", given);
}

/* The daemon suggests names and labels of any project, so its error is kept only for this one's. */
static int explain_missing(struct tool_call *call, const char *origin, const char *ref)
{
    AUTO_JSON json_t *listing = NULL;
    AUTO_FREE char *name = strndup(ref, ref_stem_length(ref));
    if (!name || !*name || ref_is_of_run(ref) || !failed_with(call->answer, "not_found") ||
        call_verb(&listing, "ls", "{}") < 0)
        return -1;
    const json_t *rows = json_object_get(listing, "workspaces"),
                 *row = row_with(rows, "name", name);
    if (row)
        return text_is(row, "origin", origin) ? -1 : refuse_other_project(call, ref);
    struct suggestion nearest = {.typed = name};
    JSON_EACH (other, rows)
        if (text_is(other, "origin", origin))
            suggestion_offer(&nearest, json_text(other, "name"));
    return nearest.best ? refuse(&call->answer, -ENOENT, "",
                                 "no workspace \"%s\" (did you mean \"%s\"?)", name, nearest.best)
                        : refuse(&call->answer, -ENOENT, "the workspaces tool lists them",
                                 "no workspace \"%s\"", name);
}

static int check_origin(struct tool_call *call, const struct parameter *parameter,
                        const char *origin)
{
    const char *given = argument(call, parameter->name);
    if (parameter->kind == TAKES_RUN) {
        TRY(tool_request(call, "show", json_pack("{s:s}", "run", given)));
        TRY(locate(start_of(call->answer).text, &call->answer));
    } else if (locate(given, &call->answer) < 0) {
        return explain_missing(call, origin, given);
    }
    if (!text_is(call->answer, "origin", origin))
        return refuse_other_project(call, given);
    if (json_flag(call->answer, "with_origin") && !*call->dot.text)
        call->dot = phrase("%s", given);
    return 0;
}

/* "." is the served directory, or else the server's own. */
static int spell_out_dot(struct tool_call *call, const struct parameter *parameter)
{
    const char *given = argument(call, parameter->name);
    TRY(project_locate(call->settings->project ?: call->settings->directory, &call->answer));
    const char *name = json_text(call->answer, "workspace") ?: "";
    bool both = json_flag(call->answer, "with_origin");
    bool means_origin = both && call->tool->traits & TOOL_MEANS_ORIGIN && !ref_is_of_origin(given);
    if (both)
        call->dot = phrase("%s", name);
    return json_put(call->arguments, parameter->name,
                    json_sprintf("%s%s%s", name, means_origin ? ORIGIN_SUFFIX : "", given + 1));
}

int bounds_check_project(struct tool_call *call)
{
    const char *origin;
    TRY(bounds_origin(call, &origin));
    for (const struct parameter *each = call->tool->parameters; each->name; each++) {
        if (!argument(call, each->name) || (each->kind != TAKES_REF && each->kind != TAKES_RUN))
            continue;
        if (each->kind == TAKES_REF && ref_is_of_dot(argument(call, each->name)))
            TRY(spell_out_dot(call, each));
        TRY(origin ? check_origin(call, each, origin) : 0);
    }
    return 0;
}

/* The defaults of the workspace that a ref leads to, or NULL. */
static json_t *defaults_of(const char *ref)
{
    AUTO_JSON json_t *answer = NULL;
    if (locate(ref, &answer) < 0)
        return NULL;
    /* Forks of a directory, WS.origin, have the defaults of WS. */
    const char *name = json_text(answer, "workspace") ?: "";
    if (call_verb(&answer, "config", "{s:s%}", "workspace", name, ref_stem_length(name)) < 0)
        return NULL;
    return json_incref(json_object_get(answer, "config"));
}

static bool exceeds(const char *limit, json_int_t milliseconds)
{
    int64_t most = 0;
    parse_duration(limit, &most);
    return most && (milliseconds == 0 || milliseconds > most / MILLISECOND);
}

static int set_timeout(struct tool_call *call, const char *ref, json_t *fields)
{
    json_int_t seconds = json_number(call->arguments, "timeout_seconds");
    if (!seconds)
        return 0;
    AUTO_JSON json_t *defaults = defaults_of(ref);
    const char *limit = json_text(fields, "timeout") ?: json_text(defaults, "timeout");
    limit = limit ?: json_flag(call->arguments, "background") ? "0" : DEFAULT_TIMEOUT;
    if (exceeds(limit, (seconds < INT32_MAX ? seconds : INT32_MAX) * 1000))
        return refuse(&call->answer, -EACCES, "only the user can raise it",
                      "a run may take %s at most", limit);
    return json_put(fields, "timeout", json_sprintf("%llds", seconds));
}

int bounds_run_fields(struct tool_call *call, const char *ref, json_t **out)
{
    AUTO_JSON json_t *fields = json_deep_copy(call->settings->run_fields);
    /* Otherwise every short command would compete with the server for its port. */
    if (!json_flag(call->arguments, "background"))
        json_object_del(fields, "publish");
    TRY(fields ? set_timeout(call, ref, fields) : -ENOMEM);
    EACH_RUN_OPTION (option) {
        json_t *value = json_object_get(call->arguments, option->field.name);
        if (value && option->for_models)
            TRY(json_put(fields, option->field.name, json_incref(value)));
    }
    *out = STEAL(fields);
    return 0;
}

/* The daemon splits a list of hosts at its commas. */
static bool grants(const json_t *options, const struct run_option *option, const char *wanted)
{
    size_t length = strlen(wanted);
    JSON_EACH (item, json_object_get(options, option->field.name)) {
        for (const char *at = json_string_value(item); at; at += at != NULL) {
            size_t span = strcspn(at, option->syntax == SYNTAX_HOSTS ? "," : "");
            if (span == length && memcmp(at, wanted, length) == 0)
                return true;
            at = at[span] ? at + span : NULL;
        }
    }
    return false;
}

/* The daemon keeps a path of the host in full, however the user wrote it. */
static bool has_same_path(const json_t *paths, const char *wanted)
{
    AUTO_FREE char *real = realpath(wanted, NULL);
    JSON_EACH (item, paths) {
        AUTO_FREE char *given = realpath(json_string_value(item), NULL);
        if (real && given && strcmp(real, given) == 0)
            return true;
    }
    return false;
}

/* What can grant an option: the server's flags, two workspaces' defaults, and the project file. */
struct grantors {
    const json_t *each[3];
    const json_t *file;
};

static bool any_grants(const struct grantors *grantors, const struct run_option *option,
                       const char *wanted)
{
    for (size_t i = 0; i < COUNT_OF(grantors->each); i++)
        if (grants(grantors->each[i], option, wanted))
            return true;
    return grants(grantors->file, option, wanted) ||
           (option->syntax == SYNTAX_HOST_PATH &&
            has_same_path(json_object_get(grantors->each[0], option->field.name), wanted));
}

/* What a new run would have for an option with one value, or NULL. */
static const json_t *in_force(const struct grantors *grantors, const char *key)
{
    const json_t *value = NULL;
    for (size_t i = 0; !value && i < COUNT_OF(grantors->each); i++)
        value = json_object_get(grantors->each[i], key);
    return value;
}

/* Whether a run had no more of an option than is allowed here. */
static bool is_allowed(const struct grantors *grantors, const struct run_option *option,
                       const json_t *run)
{
    const json_t *options = json_object_get(run, "options");
    const json_t *had = json_object_get(options, option->field.name),
                 *now = in_force(grantors, option->field.name);
    if (option->field.offset == offsetof(struct run_options, timeout)) /* a shorter one will do */
        return !exceeds(json_string_value(now) ?: "0",
                        json_number(json_object_get(run, "limits"), "timeout_ms"));
    if (option->field.flags & LIMIT)
        return !now || json_equal(now, had);
    if (option->field.flags & HARMLESS || !had || json_is_false(had) ||
        (option->grants_nothing && text_is(options, option->field.name, option->grants_nothing)))
        return true;
    JSON_EACH (item, had)
        if (!any_grants(grantors, option, json_string_value(item) ?: ""))
            return false;
    return json_is_array(had) ||
           json_equal(now ?: json_object_get(grantors->file, option->field.name), had);
}

/* A run on a throwaway fork had the defaults of the workspace that its snapshot is from. */
static int check_repeatable(struct tool_call *call, const json_t *run, const char *hint)
{
    AUTO_JSON json_t *own = defaults_of(start_of(run).text);
    AUTO_JSON json_t *source = own ? NULL : defaults_of(json_text(run, "before") ?: "");
    AUTO_JSON json_t *file = NULL;
    call_daemon(tool_with_environment(call, json_pack("{s:s, s:s, s:s*}", "verb", "project", "ref",
                                                      start_of(run).text, "service",
                                                      json_text(run, "service"))),
                NULL, &file);
    struct grantors grantors = {{call->settings->run_fields, own, source},
                                json_object_get(file, "options")};
    EACH_RUN_OPTION (option)
        if (!is_allowed(&grantors, option, run))
            return refuse(&call->answer, -EACCES, hint,
                          "%s had a setting of --%s that this server does not give",
                          json_text(run, "run"), option->flag);
    return 0;
}

int bounds_check_replay(struct tool_call *call)
{
    TRY(tool_request(call, "show", FIELDS_OF(call->arguments, "run")));
    return check_repeatable(call, call->answer, "run its command again instead");
}

int bounds_check_rewind(struct tool_call *call)
{
    const char *workspace = argument(call, "workspace");
    if (ref_is_of_origin(workspace))
        return refuse(&call->answer, -EACCES, "name a workspace, or ask the user",
                      "%s is the user's own directory, which only they can roll back", workspace);
    if (!json_flag(call->arguments, "restart"))
        return 0;
    TRY(tool_request(call, "ps", FIELDS_OF(call->arguments, "workspace")));
    JSON_EACH (run, json_object_get(call->answer, "runs"))
        if (json_flag(json_object_get(run, "options"), "detach"))
            TRY(check_repeatable(call, run, "only the user can restart it; work in a fork"));
    return 0;
}
