#include "snapd/history/options.h"

#include "fs/base/clock.h"
#include "fs/base/units.h"
#include "snapd/sandbox/environment.h"

#include <string.h>

#define DEFAULT_TIMEOUT (1800 * SECOND)
#define DEFAULT_CHECKPOINT (60 * SECOND)
#define DEFAULT_KEEP_FOR (SECOND * 7 * 86400)
enum {
    DEFAULT_KEEP = 500
};

static int merge_duration(json_t *options, json_t *request, const char *name, const char *option,
                          struct error *error)
{
    const char *text = json_text(request, name);
    int64_t unused;
    if (text && parse_duration(text, &unused) < 0)
        return FAIL_HINT(error, -EINVAL, DURATION_HINT, "%s \"%s\" is not a duration", option,
                         text);
    return text ? json_put(options, name, json_bytes(text)) : 0;
}

static void drop_setting(json_t *settings, const char *setting)
{
    size_t length = strcspn(setting, "=");
    for (size_t i = json_array_size(settings); i-- > 0;) {
        const char *other = json_string_value(json_array_get(settings, i)) ?: "";
        if (strcspn(other, "=") == length && strncmp(other, setting, length) == 0)
            json_array_remove(settings, i);
    }
}

static int merge_env(json_t *options, json_t *request, struct error *error)
{
    size_t i;
    json_t *setting;
    json_array_foreach (json_object_get(request, "env"), i, setting) {
        TRY(environment_check(json_string_value(setting), error));
        if (!json_object_get(options, "env"))
            TRY(json_put(options, "env", json_array()));
        drop_setting(json_object_get(options, "env"), json_string_value(setting));
        TRY(json_push(json_object_get(options, "env"), json_incref(setting)));
    }
    return 0;
}

int options_merge(json_t *defaults, json_t *request, json_t **out, struct error *error)
{
    const char *net = json_text(request, "net"), *cwd = json_text(request, "cwd");
    if (net && strcmp(net, "none") != 0)
        return FAIL(error, -EINVAL, "--net \"%s\" is not available: runs have no network", net);
    AUTO_JSON json_t *options = defaults ? json_deep_copy(defaults) : json_object();
    if (!options)
        return -ENOMEM;
    TRY(merge_duration(options, request, "timeout", "--timeout", error));
    TRY(merge_duration(options, request, "checkpoint", "--checkpoint", error));
    TRY(merge_duration(options, request, "keep_for", "--keep-for", error));
    if (json_number(request, "keep") < 0)
        return FAIL(error, -EINVAL, "--keep must be 0 or more");
    if (json_is_integer(json_object_get(request, "keep")))
        TRY(json_put(options, "keep", json_integer(json_number(request, "keep"))));
    TRY(merge_env(options, request, error));
    if (cwd)
        TRY(json_put(options, "cwd", json_bytes(cwd)));
    *out = STEAL(options);
    return 0;
}

static int64_t duration_or(const json_t *options, const char *name, int64_t duration)
{
    if (json_text(options, name))
        parse_duration(json_text(options, name), &duration);
    return duration;
}

int64_t options_timeout(const json_t *options)
{
    return duration_or(options, "timeout", DEFAULT_TIMEOUT);
}

int64_t options_checkpoint(const json_t *options)
{
    return duration_or(options, "checkpoint", DEFAULT_CHECKPOINT);
}

json_int_t options_keep(const json_t *options)
{
    return json_object_get(options, "keep") ? json_number(options, "keep") : DEFAULT_KEEP;
}

int64_t options_keep_for(const json_t *options)
{
    return duration_or(options, "keep_for", DEFAULT_KEEP_FOR);
}
