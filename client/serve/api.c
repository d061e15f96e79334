/* The calls that make, change and remove sandboxes and snapshots. */
#include "client/serve/api.h"

#include "client/serve/access.h"
#include "client/serve/bounds.h"
#include "client/serve/guest.h"
#include "client/serve/routes.h"
#include "client/serve/templates.h"

/* The SDKs choose their calls by it. */
#define ENVD_VERSION "0.6.4"
#define NO_MEMORY "pausing keeps a sandbox's files but not its memory"

enum {
    TIMEOUT_DEFAULT = 300,
    TIMEOUT_MAX = 10 * 365 * 24 * 3600,
    FORKS_MAX = 100,
};

json_t *api_describe(const struct sandbox *sandbox)
{
    const struct sandbox_record *record = &sandbox->record;
    if (record->is_snapshot)
        return json_pack("{s:s, s:[s*]}", "snapshotID", record->id, "names", record->name);
    json_int_t cpus = bounds_cpu_count(), memory = bounds_memory(), disk = bounds_disk();
    GUARD(&sandboxes_lock);
    return json_pack(
        "{s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:I, s:I, s:I, s:s, s:o, s:o*, s:o*, s:{s:s, s:b}}",
        "sandboxID", record->id, "templateID", record->template_name, "alias",
        record->template_name, "clientID", "snapfs", "envdVersion", ENVD_VERSION, "startedAt",
        clock_text(record->started).text, "endAt", clock_text(record->ends).text, "cpuCount", cpus,
        "memoryMB", memory >> 20, "diskSizeMB", disk >> 20, "state",
        record->paused ? "paused" : "running", "metadata",
        json_deep_copy(record->metadata) ?: json_object(), "network",
        json_deep_copy(record->network), "allowInternetAccess",
        record->internet.is_set ? json_boolean(record->internet.value) : NULL, "lifecycle",
        "onTimeout", record->pauses ? "pause" : "kill", "autoResume", false);
}

static json_t *describe_with_access(const struct sandbox *sandbox)
{
    AUTO_JSON json_t *fields = api_describe(sandbox);
    const char *id = sandbox->record.id;
    json_t *access =
        json_pack("{s:s, s:s, s:s}", "envdAccessToken", access_token(id).text, "trafficAccessToken",
                  access_traffic_token(id).text, "domain", access_domain(id).text);
    return json_object_update_new(fields, access) < 0 ? NULL : STEAL(fields);
}

static int read_deadline(struct request *request, json_int_t *out)
{
    json_int_t seconds = TIMEOUT_DEFAULT;
    TRY(http_unpack(request, "{s?I}", "timeout", &seconds));
    if (seconds < 0)
        return FAIL(&request->error, -EINVAL, "the timeout is negative");
    *out = clock_wall() + (seconds < TIMEOUT_MAX ? seconds : TIMEOUT_MAX) * SECOND;
    return 0;
}

static bool has_content(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_array_size(value) || json_object_size(value);
}

static int refuse_unsupported(struct request *request)
{
    const json_t *message = request->message, *network = json_object_get(message, "network");
    for (const char *const *name = STRING_LIST("volumeMounts", "iam", "rules", "egressProxy");
         *name; name++)
        if (has_content(message, *name) || has_content(network, *name))
            return FAIL(&request->error, -ENOTSUP, "snapfs serve does not support %s", *name);
    return json_flag(message, "autoPauseMemory") ||
                   json_flag(json_object_get(message, "autoResume"), "enabled")
               ? FAIL_HINT(&request->error, -EINVAL, "leave out autoResume and keepMemory",
                           NO_MEMORY)
               : 0;
}

static bool is_object_of_texts(json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!json_is_text(value))
            return false;
    }
    return json_is_object(object);
}

/* The record borrows from the message. */
static int read_new_sandbox(struct request *request, struct sandbox_record *out)
{
    int internet = -1, pauses = false;
    out->template_name = DEFAULT_TEMPLATE;
    TRY(http_unpack(request, "{s?s, s?o, s?o, s?o, s?b, s?b}", "templateID", &out->template_name,
                    "metadata", &out->metadata, "envVars", &out->env, "network", &out->network,
                    "allow_internet_access", &internet, "autoPause", &pauses));
    if ((out->metadata && !is_object_of_texts(out->metadata)) ||
        (out->network && !json_is_object(out->network)))
        return FAIL(&request->error, -EINVAL,
                    "metadata must be an object of strings, and network must be an object");
    out->internet = (struct optional_flag){internet >= 0, internet > 0};
    out->pauses = pauses;
    return refuse_unsupported(request)
               ?: read_deadline(request, &out->ends) ?: bounds_check(out, &request->error);
}

static int create(struct request *request)
{
    struct sandbox_record record = {0};
    AUTO_BUF struct buf ref = {0};
    TRY(read_new_sandbox(request, &record));
    TRY(templates_find(record.template_name, &ref, &record.system, &request->error));
    TRY(sandbox_create(&record, ref.data, &request->sandbox, &request->error));
    return http_reply_json(request, MHD_HTTP_CREATED, describe_with_access(request->sandbox));
}

static int get(struct request *request)
{
    return routes_find_sandbox(request)
               ?: http_reply_json(request, MHD_HTTP_OK, describe_with_access(request->sandbox));
}

/* Calls `work` while no other request changes the sandbox. */
static int change_found(struct request *request, handler *work)
{
    GUARD(&request->sandbox->change);
    return request->sandbox->exists
               ? work(request)
               : FAIL(&request->error, -ENOENT, "%s not found", request->sandbox->record.id);
}

#define DEFINE_CHANGE(name, work)                                           \
    static int name(struct request *request)                                \
    {                                                                       \
        return routes_find_sandbox(request) ?: change_found(request, work); \
    }

static int remove_it(struct request *request)
{
    return sandbox_remove(request->sandbox, &request->error) ?: http_reply_done(request);
}

static int set_timeout(struct request *request)
{
    json_int_t ends;
    if (request->sandbox->record.paused)
        return FAIL(&request->error, -ENOENT, "the sandbox is paused");
    TRY(read_deadline(request, &ends));
    return sandbox_update(request->sandbox, false, ends, &request->error)
               ?: http_reply_done(request);
}

/* Connecting never shortens its life. */
static int resume(struct request *request)
{
    struct sandbox *sandbox = request->sandbox;
    bool was_paused = sandbox->record.paused;
    json_int_t ends;
    TRY(read_deadline(request, &ends));
    if (was_paused || ends > sandbox->record.ends)
        TRY(sandbox_update(sandbox, false, ends, &request->error));
    return http_reply_json(request, was_paused ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                           describe_with_access(sandbox));
}

/* The SDKs ask for memory by default, which is granted as long as there is none to lose. */
static int check_nothing_runs(struct request *request)
{
    AUTO_JSON json_t *runs = NULL;
    TRY(sandbox_list_runs(request->sandbox, &runs, &request->error));
    JSON_EACH (run, runs)
        if (strcmp(json_string_value(json_array_get(json_object_get(run, "command"), 0)) ?: "",
                   GUEST_PROGRAM) != 0)
            return FAIL_HINT(&request->error, -EINVAL,
                             "stop them, or pause with keepMemory (keep_memory) set to false",
                             "processes are running, and " NO_MEMORY);
    return 0;
}

static int pause_it(struct request *request)
{
    int keeps_memory = true;
    TRY(http_unpack(request, "{s?b}", "memory", &keeps_memory));
    if (request->sandbox->record.paused)
        return FAIL(&request->error, -EEXIST, "the sandbox is already paused");
    TRY(keeps_memory ? check_nothing_runs(request) : 0);
    return sandbox_update(request->sandbox, true, clock_wall(), &request->error)
               ?: http_reply_done(request);
}

static int fork_it(struct request *request)
{
    struct sandbox_record like = request->sandbox->record;
    json_int_t count = 1;
    like.paused = false;
    TRY(http_unpack(request, "{s?I}", "count", &count) ?: read_deadline(request, &like.ends));
    if (count < 1 || count > FORKS_MAX)
        return FAIL(&request->error, -EINVAL, "the count must be from 1 to %d", FORKS_MAX);
    AUTO_JSON json_t *results = json_array();
    AUTO_SANDBOX struct sandbox *first = NULL;
    TRY(sandbox_create(&like, like.id, &first, &request->error));
    TRY(json_push(results, json_pack("{s:o}", "sandbox", describe_with_access(first))));
    /* No client knows the first yet, so the others get the same files from it. */
    while (--count) {
        AUTO_SANDBOX struct sandbox *next = NULL;
        int r = sandbox_create(&like, first->record.id, &next, &request->error);
        TRY(json_push(results,
                      r < 0 ? json_pack("{s:{s:i, s:o}}", "error", "code", (int)failure_status(r),
                                        "message", json_bytes(request->error.message))
                            : json_pack("{s:o}", "sandbox", describe_with_access(next))));
    }
    return http_reply_json(request, MHD_HTTP_CREATED, STEAL(results));
}

/* A name stands for the newest snapshot that has it. */
static int snapshot_it(struct request *request)
{
    struct sandbox_record *source = &request->sandbox->record;
    struct sandbox_record like = {
        .is_snapshot = true, .system = source->system, .source = source->id};
    AUTO_SANDBOX struct sandbox *snapshot = NULL;
    TRY(http_unpack(request, "{s?s}", "name", &like.name));
    TRY(sandbox_create(&like, source->id, &snapshot, &request->error));
    return http_reply_json(request, MHD_HTTP_CREATED, api_describe(snapshot));
}

DEFINE_CHANGE(handle_remove, remove_it)
DEFINE_CHANGE(handle_timeout, set_timeout)
DEFINE_CHANGE(handle_resume, resume)
DEFINE_CHANGE(handle_pause, pause_it)
DEFINE_CHANGE(handle_fork, fork_it)
DEFINE_CHANGE(handle_snapshot, snapshot_it)

static int remove_snapshot(struct request *request)
{
    request->sandbox = sandbox_find(request->parameter.text, true);
    return request->sandbox ? change_found(request, remove_it)
                            : FAIL(&request->error, -ENOENT, "snapshot \"%s\" not found",
                                   request->parameter.text);
}

static int refuse_network_change(struct request *request)
{
    return FAIL(&request->error, -ENOTSUP,
                "a sandbox's network cannot be changed after it is created");
}

const struct route sandbox_routes[] = {
    {"POST", "/sandboxes", create},
    {"POST", "/v2/sandboxes", create},
    {"GET", "/sandboxes/*", get},
    {"DELETE", "/sandboxes/*", handle_remove},
    {"POST", "/sandboxes/*/timeout", handle_timeout},
    {"POST", "/sandboxes/*/connect", handle_resume},
    {"POST", "/v2/sandboxes/*/connect", handle_resume},
    {"POST", "/sandboxes/*/resume", handle_resume},
    {"POST", "/sandboxes/*/pause", handle_pause},
    {"POST", "/sandboxes/*/fork", handle_fork},
    {"POST", "/sandboxes/*/snapshots", handle_snapshot},
    {"PUT", "/sandboxes/*/network", refuse_network_change},
    {"DELETE", "/templates/*", remove_snapshot},
    {0},
};
