#include "client/serve/bounds.h"

#include "client/serve/encoding.h"
#include "client/serve/templates.h"
#include "fs/base/thread.h"
#include "fs/base/units.h"

#include <fnmatch.h>
#include <sys/statvfs.h>

#define ALL_TRAFFIC "0.0.0.0/0"
#define USUAL_USER "user"

static bool has_text(const json_t *list, const char *text)
{
    JSON_EACH (item, list)
        if (json_is_string(item) && strcmp(json_string_value(item), text) == 0)
            return true;
    return false;
}

/* Only a host that --allow names in the same words is certain to be within it. */
static bool server_allows(const char *host)
{
    JSON_EACH (hosts, json_object_get(settings.run_fields, "allow")) {
        AUTO_FREE char *copy = strdup(json_string_value(hosts));
        for (char *rest = copy, *each; (each = strsep(&rest, ","));)
            if (strcmp(each, host) == 0)
                return true;
    }
    return text_is(settings.run_fields, "net", "host");
}

static int narrow_network(const struct sandbox_record *record, json_t *run, struct error *error)
{
    json_t *allowed = json_object_get(record->network, "allowOut"),
           *denied = json_object_get(record->network, "denyOut");
    if ((allowed && !json_is_texts(allowed)) || (denied && !json_is_texts(denied)))
        return FAIL(error, -EINVAL, "allowOut and denyOut must be lists of strings");
    JSON_EACH (host, allowed)
        if (!server_allows(json_string_value(host)))
            return FAIL_HINT(error, -EACCES, "add it to the --allow option of snapfs serve",
                             "the server does not allow connections to %s",
                             json_string_value(host));
    bool closed =
        has_text(denied, ALL_TRAFFIC) || (record->internet.is_set && !record->internet.value);
    bool has_network = text_is(run, "net", "host") || json_object_get(run, "allow");
    if (!closed && has_network && json_array_size(denied))
        return FAIL_HINT(error, -ENOTSUP,
                         "deny " ALL_TRAFFIC ", and list the allowed hosts in allowOut",
                         "snapfs serve cannot deny individual addresses");
    if (!closed || has_text(allowed, ALL_TRAFFIC))
        return 0;
    json_object_del(run, "net");
    json_object_del(run, "allow");
    return json_array_size(allowed) ? json_put(run, "allow", json_deep_copy(allowed)) : 0;
}

/* A name without a value would stand for the server's own variable. */
static int add_variables(const json_t *variables, json_t *list, struct error *error)
{
    const char *name;
    json_t *value;
    if (variables && !json_is_object(variables))
        return FAIL(error, -EINVAL, "environment variables must be given as an object");
    json_object_foreach ((json_t *)variables, name, value) {
        if (!*name || strchr(name, '=') || !json_is_text(value))
            return FAIL(error, -EINVAL,
                        "the variable \"%s\" needs a name without \"=\" and a string value", name);
        TRY(json_push(list, json_sprintf("%s=%s", name, json_string_value(value))));
    }
    return 0;
}

int bounds_check(const struct sandbox_record *record, struct error *error)
{
    AUTO_JSON json_t *run = json_deep_copy(settings.run_fields), *list = json_array();
    return add_variables(record->env, list, error) ?: narrow_network(record, run, error);
}

static bool is_needed_by_options(const char *variable)
{
    struct phrase name = phrase("%.*s", (int)strcspn(variable, "="), variable);
    return has_text(json_object_get(settings.run_fields, "env"), name.text) ||
           has_text(json_object_get(settings.run_fields, "secret"), name.text) ||
           fnmatch("*_proxy", name.text, FNM_CASEFOLD) == 0;
}

/* A run sees the toolchains on the PATH that it is given, so the plain one gets the system's. */
static json_t *environment_for(enum system system)
{
    if (system != SYSTEM_PLAIN)
        return own_environment();
    AUTO_JSON json_t *list =
        json_from_strings((char *[]){"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" PLAIN_HOME,
                                     "USER=" USUAL_USER, "LANG=C.UTF-8", NULL});
    for (char **variable = environ; *variable; variable++)
        if (is_needed_by_options(*variable) && json_push(list, json_bytes(*variable)) < 0)
            return NULL;
    return STEAL(list);
}

static int read_user(struct request *request, struct buf *out)
{
    const char *header = http_header(request, MHD_HTTP_HEADER_AUTHORIZATION),
               *given = http_query(request, "username");
    if (given || !header || !starts_with(header, "Basic "))
        return buf_printf(out, "%s", given ?: "");
    if (base64_read(header + strlen("Basic "), out) < 0)
        return FAIL(&request->error, UNAUTHENTICATED, "the Authorization header is malformed");
    buf_resize(out, strcspn(buf_text(out), ":"));
    return 0;
}

static bool image_has_usual_user(const struct sandbox *sandbox)
{
    AUTO_JSON json_t *answer = NULL;
    call_verb(&answer, "cat", "{s:s, s:s, s:b}", "ref", sandbox->record.id, "path",
              "root:etc/passwd", "capture", true);
    const char *text = json_text(answer, "content") ?: "";
    return starts_with(text, USUAL_USER ":") || strstr(text, "\n" USUAL_USER ":");
}

/* Programs count on "user" and "root". Where there is no such account, they get the usual one. */
static int choose_user(struct request *request, json_t *run)
{
    AUTO_BUF struct buf name = {0};
    TRY(read_user(request, &name));
    const char *user = buf_text(&name);
    bool is_usual = strcmp(user, USUAL_USER) == 0;
    if (!*user)
        return 0;
    if (request->sandbox->record.system != SYSTEM_IMAGE)
        return is_usual || strcmp(user, "root") == 0 || strcmp(user, getenv("USER") ?: "") == 0
                   ? 0
                   : FAIL_HINT(&request->error, UNAUTHENTICATED,
                               "for other users, use an image as the template",
                               "the sandbox has no user \"%s\"", user);
    if (text_is(run, "user", user) || (is_usual && !image_has_usual_user(request->sandbox)))
        return 0;
    return json_text(run, "user")
               ? FAIL(&request->error, -EACCES, "the server runs all commands as %s",
                      json_text(run, "user"))
               : json_put(run, "user", json_bytes(user));
}

static int choose_timeout(int64_t wanted_ms, json_t *run)
{
    int64_t most = 0;
    parse_duration(json_text(run, "timeout") ?: "0", &most);
    return most && (!wanted_ms || wanted_ms > most / MILLISECOND)
               ? 0
               : json_put(run, "timeout", json_sprintf("%lldms", (long long)wanted_ms));
}

static json_t *directory_for(const char *cwd)
{
    bool in_home = *cwd == '~' && (!cwd[1] || cwd[1] == '/');
    return in_home ? json_sprintf("home:%s", cwd + 1 + strspn(cwd + 1, "/")) : json_string(cwd);
}

static int add_scratch(json_t *run)
{
    json_t *given = json_object_get(run, "scratch");
    return !given ? json_put(run, "scratch", json_pack("[s]", PLAIN_SCRATCH))
           : has_text(given, PLAIN_SCRATCH) ? 0
                                            : json_push(given, json_string(PLAIN_SCRATCH));
}

int bounds_make_run(struct request *request, struct run_wish wish, json_t **out)
{
    const struct sandbox_record *record = &request->sandbox->record;
    struct error *error = &request->error;
    AUTO_JSON json_t *run = json_pack("{s:s, s:s, s:o, s:b, s:o, s:[]}", "verb", "run", "workspace",
                                      record->id, "command", wish.command, "no_defaults", true,
                                      "environment", environment_for(record->system), "env");
    if (json_object_update_new(run, json_deep_copy(settings.run_fields)) < 0)
        return -ENOMEM;
    TRY(json_put(run, "shares_limits", json_true()));
    json_t *env = json_object_get(run, "env");
    TRY(add_variables(record->env, env, error) ?: add_variables(wish.env, env, error));
    TRY(narrow_network(record, run, error) ?: choose_user(request, run));
    TRY(record->system == SYSTEM_PLAIN ? add_scratch(run) : 0);
    TRY(choose_timeout(wish.timeout_ms, run));
    TRY(wish.cwd && *wish.cwd ? json_put(run, "cwd", directory_for(wish.cwd)) : 0);
    *out = STEAL(run);
    return 0;
}

json_int_t bounds_cpu_count(void)
{
    double cpus = 0;
    parse_decimal(json_text(settings.run_fields, "cpus") ?: "0", &cpus);
    return cpus > 0 ? (json_int_t)(cpus + 0.999) : cpu_count();
}

json_int_t bounds_disk(void)
{
    uint64_t disk = 0;
    struct statvfs space = {0};
    parse_size(json_text(settings.run_fields, "disk") ?: "0", &disk);
    fstatvfs(settings.directory, &space);
    return (json_int_t)(disk ?: (uint64_t)space.f_blocks * space.f_frsize);
}

json_int_t bounds_memory(void)
{
    uint64_t memory = 0;
    parse_size(json_text(settings.run_fields, "memory") ?: "0", &memory);
    return (json_int_t)memory ?: sysconf(_SC_PHYS_PAGES) / 4 * 3 * sysconf(_SC_PAGESIZE);
}
