#include "snapd/remote/admit.h"

#include "snapd/core/options.h"
#include "snapd/git/identity.h"
#include "snapd/sandbox/sandbox.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NUMBER_LIMIT (INT64_C(1) << 62)
#define OUTPUT_LIMIT (1024 * (json_int_t)MIB) /* as for --keep-output */

enum {
    LIST_LIMIT = 10000 /* of lists in which each item is compared with every other */
};

struct field {
    const char *name;
    bool (*is_valid)(const json_t *value);
    const struct field *parts; /* of an object, or of each object in an array */
};

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

/* It may be shown as it is. */
static bool is_word(const json_t *value)
{
    return is_text(value) && json_string_length(value) <= 32 &&
           strspn(json_string_value(value), WORD_CHARACTERS) == json_string_length(value);
}

static bool is_list_of(const json_t *value, bool (*is_valid)(const json_t *value))
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!is_valid(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static bool is_texts(const json_t *value)
{
    return is_list_of(value, is_text);
}

static bool is_words(const json_t *value)
{
    return is_list_of(value, is_word);
}

static bool is_variable(const json_t *value)
{
    return is_text(value) && strchr(json_string_value(value), '=');
}

static bool is_variables(const json_t *value)
{
    return is_list_of(value, is_variable);
}

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) < NUMBER_LIMIT;
}

static bool is_output_limit(const json_t *value)
{
    return is_count(value) && json_integer_value(value) <= OUTPUT_LIMIT;
}

static bool is_number(const json_t *value)
{
    return json_is_number(value);
}

static bool is_flag(const json_t *value)
{
    return json_is_boolean(value);
}

static bool is_object(const json_t *value)
{
    return json_is_object(value);
}

static bool is_objects(const json_t *value)
{
    return is_list_of(value, is_object);
}

#define PARTS(...) ((const struct field[]){__VA_ARGS__, {0}})

/* clang-format off */
static const struct field option_fields[] = {
    {"timeout", is_text, NULL}, {"memory", is_text, NULL}, {"cpus", is_text, NULL},
    {"pids", is_count, NULL}, {"disk", is_text, NULL}, {"keep_output", is_text, NULL},
    {"env", is_texts, NULL}, {"cwd", is_text, NULL}, {"user", is_text, NULL},
    {"record", is_flag, NULL}, {"seed", is_count, NULL},
    {0},
};

static const struct field run_fields[] = {
    {"command", is_texts, NULL}, {"cwd", is_text, NULL}, {"environment", is_variables, NULL},
    {"toolchain", is_texts, NULL}, {"merges_errors", is_flag, NULL},
    {"terminal", is_object, PARTS({"rows", is_count, NULL}, {"columns", is_count, NULL})},
    {"limits", is_object,
     PARTS({"timeout_ms", is_count, NULL}, {"memory", is_count, NULL}, {"pids", is_count, NULL},
           {"cpus", is_number, NULL}, {"disk", is_count, NULL}, {"output", is_output_limit, NULL})},
    {"input", is_object,
     PARTS({"bytes", is_count, NULL}, {"ended", is_flag, NULL}, {"withheld", is_flag, NULL})},
    {"recording", is_object,
     PARTS({"seed", is_count, NULL}, {"uncontrolled", is_words, NULL}, {"lost", is_flag, NULL})},
    {"started", is_count, NULL}, {"wall_ms", is_count, NULL}, {"cpu_ms", is_count, NULL},
    {"peak_memory", is_count, NULL}, {"pids_exhausted", is_flag, NULL},
    {"reason", is_word, NULL}, {"exit", is_count, NULL}, {"signal", is_count, NULL},
    {"changed", is_count, NULL}, {"hashes", is_words, NULL}, {"output_lost", is_flag, NULL},
    {"overlapped", is_flag, NULL}, {"without_home", is_flag, NULL},
    {"wanted_network", is_flag, NULL}, {"other_writers", is_flag, NULL},
    {"network", is_objects,
     PARTS({"host", is_text, NULL}, {"port", is_count, NULL}, {"verdict", is_word, NULL},
           {"count", is_count, NULL})},
    {0},
};

static const struct field left_out_fields[] = {
    {"kind", is_word, NULL}, {"name", is_text, NULL}, {"made", is_flag, NULL},
    {0},
};
/* clang-format on */

static int filter(const json_t *from, const struct field *fields, json_t **out)
{
    AUTO_JSON json_t *to = json_is_array(from) ? json_array() : json_object();
    for (size_t i = 0; i < json_array_size(from); i++) {
        json_t *item;
        TRY(filter(json_array_get(from, i), fields, &item) ?: json_push(to, item));
    }
    for (const struct field *field = fields; field->name; field++) {
        const json_t *value = json_object_get(from, field->name);
        if (!value || json_is_null(value))
            continue;
        if (!field->is_valid(value))
            return -EBADMSG;
        json_t *copy = field->parts ? NULL : json_deep_copy(value);
        TRY(field->parts ? filter(value, field->parts, &copy) : 0);
        TRY(json_put(to, field->name, copy));
    }
    *out = STEAL(to);
    return *out ? 0 : -ENOMEM;
}

static int note(json_t *dropped, const char *option, const json_t *value)
{
    AUTO_BUF struct buf words = {0};
    TRY(json_is_integer(value)
            ? buf_printf(&words, "--%s %lld", option, json_integer_value(value))
            : buf_printf(&words, "--%s %.1000s", option, json_string_value(value) ?: ""));
    AUTO_JSON json_t *entry = json_bytes(words.data);
    for (size_t i = 0; i < json_array_size(dropped); i++)
        if (json_equal(json_array_get(dropped, i), entry))
            return 0;
    return json_array_size(dropped) < 100 ? json_push(dropped, STEAL(entry)) : 0;
}

static int note_rights(const json_t *options, json_t *dropped)
{
    static const char *const lists[] = {"ro", "allow", "publish", "secret"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < json_array_size(json_object_get(options, lists[i])); j++)
            TRY(note(dropped, lists[i], json_array_get(json_object_get(options, lists[i]), j)));
    return options_host_network(options) ? note(dropped, "net", json_object_get(options, "net"))
                                         : 0;
}

static int drop(json_t *options, const char *name, json_t *dropped)
{
    const json_t *value = json_object_get(options, name);
    return value ? note(dropped, name, value) ?: json_object_del(options, name) : 0;
}

/* For both, 0 is no limit. */
static bool is_looser(uint64_t limit, uint64_t usual)
{
    return usual && (!limit || limit > usual);
}

/* One that cannot be enforced here would keep every run from starting. */
static int drop_limits(struct cgroups *cgroups, json_t *options, json_t *dropped)
{
    struct limits asked = options_limits(options), usual = options_limits(NULL);
    for (enum controller i = 0; i < CONTROLLERS; i++)
        if (is_looser(asked.of[i], usual.of[i]) || (cgroups && !sandbox_can_limit(cgroups, i)))
            TRY(drop(options, limit_options[i], dropped));
    return is_looser(options_disk(options, UINT64_MAX), options_disk(NULL, UINT64_MAX))
               ? drop(options, "disk", dropped)
               : 0;
}

static int admit_options(struct cgroups *cgroups, const json_t *given, json_t *dropped,
                         json_t **out)
{
    AUTO_JSON json_t *listed = NULL, *options = NULL;
    TRY(given && !json_is_object(given) ? -EBADMSG : filter(given, option_fields, &listed));
    struct error unused;
    int r = options_merge(NULL, listed, &options, &unused);
    TRY(r == -EINVAL ? -EBADMSG : r);
    TRY(note_rights(given, dropped) ?: drop_limits(cgroups, options, dropped));
    *out = STEAL(options);
    return 0;
}

/* A variable with no value would take that of whoever starts a run here. */
int admit_config(struct cgroups *cgroups, const json_t *config, json_t *dropped, json_t **out)
{
    TRY(admit_options(cgroups, config, dropped, out));
    json_t *variables = json_object_get(*out, "env");
    for (size_t i = json_array_size(variables); i-- > 0;)
        if (!is_variable(json_array_get(variables, i)))
            TRY(note(dropped, "env", json_array_get(variables, i))
                    ?: json_array_remove(variables, i));
    return 0;
}

/* The mark `pulled` keeps its PATH and HOME from choosing anything of the host's. */
int admit_run(struct cgroups *cgroups, const json_t *record, json_t *dropped, json_t **out)
{
    AUTO_JSON json_t *run = NULL, *options = NULL;
    TRY(json_is_object(record) ? filter(record, run_fields, &run) : -EBADMSG);
    if (!json_array_size(json_object_get(run, "command")) || !json_text(run, "cwd") ||
        strcmp(json_text(run, "reason") ?: "running", "running") == 0)
        return -EBADMSG;
    TRY(admit_options(cgroups, json_object_get(record, "options"), dropped, &options));
    const char *identity = json_text(json_object_get(record, "options"), "git_config");
    if (identity && !git_identity_is_all(identity))
        return -EBADMSG;
    TRY(identity ? json_put(options, "git_config", json_bytes(identity)) : 0);
    TRY(json_put(options, "pulled", json_true()) ?: json_put(run, "options", STEAL(options)));
    *out = STEAL(run);
    return 0;
}

int admit_left_out(const json_t *given, json_t **out)
{
    if (!given)
        return (*out = json_array()) ? 0 : -ENOMEM;
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!json_text(json_array_get(given, i), "kind") ||
            !json_text(json_array_get(given, i), "name"))
            return -EBADMSG;
    return is_objects(given) ? filter(given, left_out_fields, out) : -EBADMSG;
}

int admit_sizes(const json_t *config, const json_t *record, struct error *error)
{
    const json_t *const lists[] = {
        json_object_get(config, "env"), json_object_get(json_object_get(record, "options"), "env"),
        json_object_get(record, "environment"), json_object_get(record, "toolchain")};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (json_array_size(lists[i]) > LIST_LIMIT)
            return FAIL(error, -E2BIG,
                        "over 10,000 variables or paths of a toolchain cannot travel");
    return 0;
}
