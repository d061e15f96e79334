#include "snapd/core/options.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/units.h"
#include "snapd/sandbox/host_mounts.h"
#include "snapd/sandbox/policy.h"

#define DEFAULT_TIMEOUT (1800 * SECOND)
#define DEFAULT_CHECKPOINT (60 * SECOND)
#define DEFAULT_KEEP_FOR (SECOND * 7 * 86400)
#define GIB (UINT64_C(1024) * MIB)
#define DEFAULT_DISK (64 * GIB)
#define DEFAULT_KEEP_OUTPUT (4 * MIB)
#define MAX_KEEP_OUTPUT (1024 * MIB)
#define MIN_MEMORY (4 * MIB) /* bubblewrap needs this much, and three processes, to start */

enum {
    DEFAULT_KEEP = 500,
    DEFAULT_PIDS = 8192,
    MIN_PIDS = 3,
    MAX_PIDS = 4194304, /* the kernel's */
    MAX_CPUS = 100000,
};

const char *const limit_options[CONTROLLERS] = {"memory", "pids", "cpus"};

/* Each check gives NULL, or what to write instead. */
static const char *check_duration(const char *text)
{
    return parse_duration(text, &(int64_t){0}) < 0 ? DURATION_HINT : NULL;
}

static const char *check_size(const char *text)
{
    return parse_size(text, &(uint64_t){0}) < 0 ? SIZE_HINT : NULL;
}

static const char *check_memory(const char *text)
{
    uint64_t bytes;
    return parse_size(text, &bytes) < 0 || (bytes && bytes < MIN_MEMORY) ? SIZE_HINT
               ", and at least 4M"
                                                                         : NULL;
}

static const char *check_keep_output(const char *text)
{
    uint64_t bytes;
    return parse_size(text, &bytes) < 0 || bytes > MAX_KEEP_OUTPUT
               ? "write it like 64K or 16M, and at most 1G"
               : NULL;
}

static const char *check_cpus(const char *text)
{
    double count;
    return parse_decimal(text, &count) < 0 || (count > 0 && count < 0.01) || count > MAX_CPUS
               ? "write it like 2 or 0.5, and at least 0.01"
               : NULL;
}

static const char *check_net(const char *text)
{
    return strcmp(text, "none") != 0 && strcmp(text, "host") != 0 ? "write none or host" : NULL;
}

static const char *check_env(const char *text)
{
    return !*text || *text == '=' ? "write NAME=VALUE, or NAME to pass your own value on" : NULL;
}

static const char *check_allow(const char *text)
{
    return endpoint_parse(text, true, &(struct endpoint){0}) < 0
               ? "write it like example.org, *.example.net or 10.0.0.5:8080"
               : NULL;
}

static const char *check_publish(const char *text)
{
    return publication_parse(text, &(uint16_t){0}, &(uint16_t){0}) < 0
               ? "write PORT or HOSTPORT:PORT"
               : NULL;
}

static const char *check_path(const char *text)
{
    return *text ? NULL : "name a file or a directory";
}

static const struct option {
    const char *field, *name, *what;
    const char *(*check)(const char *text); /* NULL for what is not text, or may be any */
} known[] = {
    {"timeout", "--timeout", "a duration", check_duration},
    {"checkpoint", "--checkpoint", "a duration", check_duration},
    {"keep_for", "--keep-for", "a duration", check_duration},
    {"memory", "--memory", "a usable size", check_memory},
    {"disk", "--disk", "a size", check_size},
    {"keep_output", "--keep-output", "a usable size", check_keep_output},
    {"cpus", "--cpus", "a number of CPUs", check_cpus},
    {"net", "--net", "a network", check_net},
    {"env", "--env", "a variable", check_env},
    {"allow", "--allow", "a host", check_allow},
    {"publish", "--publish", "a port", check_publish},
    {"ro", "--ro", "a path", check_path},
    {.field = "secret"},
    {.field = "cwd"},
    {.field = "user"},
    {.field = "pulled"},     /* no verb takes it: it marks a run that came from elsewhere */
    {.field = "git_config"}, /* nor this: the git identity that such a run brought along */
    {.field = "pids"},
    {.field = "keep"},
    {.field = "detach"},
    {.field = "linger"},
    {.field = "discard"},
    {.field = "record"},
    {.field = "seed"},
};

static int check(const struct option *option, const char *text, struct error *error)
{
    const char *hint = option->check && text ? option->check(text) : NULL;
    return hint ? FAIL_HINT(error, -EINVAL, hint, "%s \"%s\" is not %s", option->name, text,
                            option->what)
                : 0;
}

/* A later setting of a variable replaces an earlier one, and nothing is listed twice. */
static int add_to_list(json_t *options, const char *field, const char *text)
{
    if (!json_object_get(options, field))
        TRY(json_put(options, field, json_array()));
    json_t *list = json_object_get(options, field);
    const char *ends = strcmp(field, "env") == 0 ? "=" : "";
    size_t length = strcspn(text, ends);
    for (size_t i = json_array_size(list); i-- > 0;) {
        const char *other = json_string_value(json_array_get(list, i)) ?: "";
        if (strcspn(other, ends) == length && strncmp(other, text, length) == 0)
            json_array_remove(list, i);
    }
    return json_push(list, json_bytes(text));
}

static int merge_item(json_t *options, const struct option *option, const char *text,
                      const char *directory, struct error *error)
{
    /* The value is not repeated, as errors are shown and logged. */
    if (strcmp(option->field, "secret") == 0 && (!*text || strchr(text, '=')))
        return FAIL_HINT(error, -EINVAL, "export the variable, and give its name",
                         "--secret takes a name, and no value");
    TRY(check(option, text, error));
    if (option->check != check_path)
        return add_to_list(options, option->field, text);
    if (*text != '/' && !directory)
        return FAIL_HINT(error, -EINVAL, "give an absolute path",
                         "--ro \"%s\" is relative to nothing", text);
    AUTO_BUF struct buf absolute = {0};
    return normalize_path(directory, text, &absolute)
               ?: add_to_list(options, option->field, absolute.data);
}

static int merge_option(json_t *options, const struct option *option, json_t *request,
                        struct error *error)
{
    json_t *value = json_object_get(request, option->field), *item;
    size_t i;
    json_array_foreach (value, i, item) {
        AUTO_FREE char *copy = strdup(json_string_value(item));
        TRY(copy ? 0 : -ENOMEM);
        for (char *rest = copy; rest;)
            TRY(merge_item(options, option, strsep(&rest, option->check == check_allow ? "," : ""),
                           json_text(request, "directory"), error));
    }
    if (!value || json_is_null(value) || json_is_array(value))
        return 0;
    return check(option, json_string_value(value), error)
               ?: json_put(options, option->field, json_incref(value));
}

/* An opening that the request asks for replaces the defaults' choice of the host's network. */
static int settle_network(json_t *options, const json_t *request, struct error *error)
{
    bool host = options_host_network(request),
         gated = json_array_size(json_object_get(request, "allow")) ||
                 json_array_size(json_object_get(request, "publish"));
    if (host && gated)
        return FAIL_HINT(
            error, -EINVAL, "leave one out",
            "--allow and --publish are for a private network, and --net host has none");
    if (gated)
        json_object_del(options, "net");
    return 0;
}

int options_merge(json_t *defaults, json_t *request, json_t **out, struct error *error)
{
    json_int_t pids = json_number(request, "pids");
    if (json_number(request, "keep") < 0)
        return FAIL(error, -EINVAL, "--keep must be 0 or more");
    if (pids && (pids < MIN_PIDS || pids > MAX_PIDS))
        return FAIL(error, -EINVAL, "--pids must be from %d to %d, or 0 for no limit", MIN_PIDS,
                    MAX_PIDS);
    if (json_number(request, "seed") < 0 || json_number(request, "seed") >= SEED_LIMIT)
        return FAIL(error, -EINVAL, "--seed must be from 0 to %lld", SEED_LIMIT - 1);
    AUTO_JSON json_t *options = defaults ? json_deep_copy(defaults) : json_object();
    if (!options)
        return -ENOMEM;
    if (json_text(request, "net")) {
        json_object_del(options, "allow");
        json_object_del(options, "publish");
    }
    for (size_t i = 0; i < COUNT_OF(known); i++)
        TRY(merge_option(options, &known[i], request, error));
    TRY(settle_network(options, request, error));
    if (json_is_false(json_object_get(request, "record")) &&
        !json_is_integer(json_object_get(request, "seed")))
        json_object_del(options, "seed"); /* which would record all the same */
    *out = STEAL(options);
    return 0;
}

static int64_t duration_or(const json_t *options, const char *name, int64_t duration)
{
    if (json_text(options, name))
        parse_duration(json_text(options, name), &duration);
    return duration;
}

static uint64_t size_or(const json_t *options, const char *name, uint64_t size)
{
    if (json_text(options, name))
        parse_size(json_text(options, name), &size);
    return size;
}

static json_int_t number_or(const json_t *options, const char *name, json_int_t number)
{
    return json_object_get(options, name) ? json_number(options, name) : number;
}

int64_t options_timeout(const json_t *options, bool interactive)
{
    return duration_or(options, "timeout",
                       interactive || json_flag(options, "detach") ? 0 : DEFAULT_TIMEOUT);
}

int64_t options_checkpoint(const json_t *options)
{
    return duration_or(options, "checkpoint", DEFAULT_CHECKPOINT);
}

json_int_t options_keep(const json_t *options)
{
    return number_or(options, "keep", DEFAULT_KEEP);
}

int64_t options_keep_for(const json_t *options)
{
    return duration_or(options, "keep_for", DEFAULT_KEEP_FOR);
}

struct limits options_limits(const json_t *options)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    double cpus = 0;
    parse_decimal(json_text(options, "cpus") ?: "0", &cpus);
    return (struct limits){{[CONTROL_MEMORY] = size_or(options, "memory", memory / 4 * 3),
                            [CONTROL_PIDS] = (uint64_t)number_or(options, "pids", DEFAULT_PIDS),
                            [CONTROL_CPU] = (uint64_t)(cpus * 1000 + 0.5)}};
}

/* The default leaves the neighbours a tenth of the disk, but ends no run over a trifle. */
uint64_t options_disk(const json_t *options, uint64_t available)
{
    return size_or(options, "disk", min_u64(DEFAULT_DISK, max_u64(available / 10 * 9, GIB)));
}

uint64_t options_keep_output(const json_t *options)
{
    return size_or(options, "keep_output", DEFAULT_KEEP_OUTPUT);
}

bool options_host_network(const json_t *options)
{
    return strcmp(json_text(options, "net") ?: "", "host") == 0;
}
