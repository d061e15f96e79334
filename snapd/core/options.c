#include "snapd/core/options.h"

#include "fs/base/absolute_path.h"
#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "fs/base/units.h"
#include "fs/tree/path.h"
#include "snapd/sandbox/policy.h"

#define DEFAULT_TIMEOUT (1800 * SECOND)
#define DEFAULT_CHECKPOINT (60 * SECOND)
#define DEFAULT_KEEP_FOR (SECOND * 7 * 86400)
#define GIB (UINT64_C(1024) * MIB)
#define DEFAULT_DISK (64 * GIB)
#define DEFAULT_KEEP_OUTPUT (4 * MIB)
#define MIN_MEMORY (4 * MIB) /* bubblewrap needs this much, and three processes, to start */

enum {
    DEFAULT_KEEP = 500,
    DEFAULT_PIDS = 8192,
    MIN_PIDS = 3,
    MAX_PIDS = 4194304, /* the kernel's */
    MAX_CPUS = 100000,
};

const struct run_options no_options;

/* Each check returns NULL, or a hint at what to write instead. */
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
    bool usable = parse_size(text, &bytes) >= 0 && (!bytes || bytes >= MIN_MEMORY);
    return usable ? NULL : SIZE_HINT ", and at least 4M";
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
    if (text[strspn(text, " ")] == '@')
        return policy_set_name(text) || policy_is_everywhere(text)
                   ? NULL
                   : "the sets are @public, " POLICY_SETS;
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

static const char *check_top_directory(const char *text)
{
    return *text != '/' || strchr(text + 1, '/') || !text[1 + strspn(text + 1, ".")] ||
                   strlen(text + 1) > NAME_MAX
               ? "write it like /data"
               : NULL;
}

static const char *check_run_directory(const char *text)
{
    AUTO_BUF struct buf tidy = {0};
    return *text == '/' && text[1] && path_normalise(text, &tidy) == 0 &&
                   strcmp(buf_text(&tidy), text + 1) == 0
               ? NULL
               : "write it like /logs/grader, with no . or .. and no final slash";
}

static const struct {
    const char *what;
    const char *(*check)(const char *text); /* NULL if any text will do */
} text_syntaxes[] = {
    [SYNTAX_DURATION] = {"a duration", check_duration},
    [SYNTAX_SIZE] = {"a size", check_size},
    [SYNTAX_MEMORY] = {"a usable size", check_memory},
    [SYNTAX_OUTPUT_SIZE] = {"a usable size", check_keep_output},
    [SYNTAX_CPUS] = {"a number of CPUs", check_cpus},
    [SYNTAX_NETWORK] = {"a network", check_net},
    [SYNTAX_HOSTS] = {"a host", check_allow},
    [SYNTAX_PORTS] = {"a port", check_publish},
    [SYNTAX_VARIABLE] = {"a variable", check_env},
    [SYNTAX_HOST_PATH] = {"a path", check_path},
    [SYNTAX_TOP_DIRECTORY] = {"a directory directly below /", check_top_directory},
    [SYNTAX_RUN_DIRECTORY] = {"a directory of a run", check_run_directory},
};

static int check_text(const struct run_option *option, const char *text, struct error *error)
{
    /* The message leaves the value out, as errors are shown and logged. */
    if (option->syntax == SYNTAX_SECRET && (!*text || strchr(text, '=')))
        return FAIL_HINT(error, -EINVAL, "export the variable, and give its name",
                         "--%s takes a name, and no value", option->flag);
    if (option->syntax >= COUNT_OF(text_syntaxes) || !text_syntaxes[option->syntax].check)
        return 0;
    const char *hint = text_syntaxes[option->syntax].check(text);
    return hint ? FAIL_HINT(error, -EINVAL, hint, "--%s \"%s\" is not %s", option->flag, text,
                            text_syntaxes[option->syntax].what)
                : 0;
}

static int check_number(const struct run_option *option, json_int_t number, struct error *error)
{
    if (option->syntax == SYNTAX_COUNT && number < 0)
        return FAIL(error, -EINVAL, "--%s must be 0 or more", option->flag);
    if (option->syntax == SYNTAX_PIDS && number && (number < MIN_PIDS || number > MAX_PIDS))
        return FAIL(error, -EINVAL, "--%s must be from %d to %d, or 0 for no limit", option->flag,
                    MIN_PIDS, MAX_PIDS);
    if (option->syntax == SYNTAX_SEED && (number < 0 || number >= SEED_LIMIT))
        return FAIL(error, -EINVAL, "--%s must be from 0 to %lld", option->flag, SEED_LIMIT - 1);
    return 0;
}

/* A later setting of a variable replaces an earlier one, and nothing is listed twice. */
static int add_to_list(const struct run_option *option, const char *text, struct strings *list)
{
    const char *ends = option->syntax == SYNTAX_VARIABLE ? "=" : "";
    size_t length = strcspn(text, ends);
    for (size_t i = list->count; i-- > 0;)
        if (strcspn(list->items[i], ends) == length && strncmp(list->items[i], text, length) == 0)
            strings_remove(list, i);
    return strings_add(list, text);
}

static int merge_item(const struct run_option *option, const char *text, const char *directory,
                      struct strings *list, struct error *error)
{
    TRY(check_text(option, text, error));
    if (option->syntax != SYNTAX_HOST_PATH)
        return add_to_list(option, text, list);
    if (*text != '/' && !directory)
        return FAIL_HINT(error, -EINVAL, "give an absolute path",
                         "--%s \"%s\" is a relative path, and there is no current directory",
                         option->flag, text);
    AUTO_BUF struct buf absolute = {0};
    return absolute_path(directory, text, &absolute) ?: add_to_list(option, absolute.data, list);
}

static int merge_list(const struct run_option *option, const struct strings *given,
                      const char *directory, struct strings *list, struct error *error)
{
    ARRAY_EACH (item, given) {
        AUTO_FREE char *copy = strdup(*item);
        TRY(copy ? 0 : -ENOMEM);
        for (char *rest = copy; rest;)
            TRY(merge_item(option, strsep(&rest, option->syntax == SYNTAX_HOSTS ? "," : ""),
                           directory, list, error));
    }
    return 0;
}

static int merge_option(const struct run_option *option, const struct run_options *given,
                        const char *directory, struct run_options *out, struct error *error)
{
    const struct field *field = &option->field;
    const void *value = field_value(field, given);
    if (field->type == &texts_type)
        return merge_list(option, value, directory, field_value(field, out), error);
    if (field->type == &text_type)
        TRY(check_text(option, *(char *const *)value, error));
    if (field->type == &optional_number_type)
        TRY(check_number(option, ((const struct optional_number *)value)->value, error));
    return field_copy(field, given, out);
}

int options_merge(const struct run_options *defaults, const struct run_options *given,
                  const char *directory, struct run_options *out, struct error *error)
{
    TRY(schema_copy(&run_options_schema, defaults, out));
    /* --net replaces the defaults for --allow and --publish, and either of those replaces its. */
    bool uses_gateway = given->allow.count || given->publish.count;
    if (given->net) {
        strings_free(&out->allow);
        strings_free(&out->publish);
    }
    EACH_RUN_OPTION (option)
        if (!field_is_empty(&option->field, given))
            TRY(merge_option(option, given, directory, out, error));
    if (uses_gateway && options_host_network(given))
        return FAIL_HINT(
            error, -EINVAL, "leave one out",
            "--allow and --publish are for a private network, and --net host has none");
    if (uses_gateway)
        free(STEAL(out->net));
    if (given->record.is_set && !given->record.value) { /* these would record all the same */
        out->seed = given->seed;
        out->parallel = given->parallel;
    }
    out->pulled = given->pulled;
    return text_set(&out->git_config, given->git_config);
}

static int64_t duration_or(const char *text, int64_t duration)
{
    if (text)
        parse_duration(text, &duration);
    return duration;
}

static uint64_t size_or(const char *text, uint64_t size)
{
    if (text)
        parse_size(text, &size);
    return size;
}

int64_t options_timeout(const struct run_options *options, bool interactive)
{
    return duration_or(options->timeout,
                       interactive || options->detach.value ? 0 : DEFAULT_TIMEOUT);
}

int64_t options_checkpoint(const struct run_options *options)
{
    return duration_or(options->checkpoint, DEFAULT_CHECKPOINT);
}

json_int_t options_keep(const struct run_options *options)
{
    return options->keep.is_set ? options->keep.value : DEFAULT_KEEP;
}

int64_t options_keep_for(const struct run_options *options)
{
    return duration_or(options->keep_for, DEFAULT_KEEP_FOR);
}

const struct run_option *limit_option(enum controller controller)
{
    static const size_t offsets[CONTROLLERS] = {[CONTROL_MEMORY] =
                                                    offsetof(struct run_options, memory),
                                                [CONTROL_PIDS] = offsetof(struct run_options, pids),
                                                [CONTROL_CPU] = offsetof(struct run_options, cpus)};
    const struct run_option *option = run_option_table;
    while (option->field.offset != offsets[controller])
        option++;
    return option;
}

struct limits options_limits(const struct run_options *options)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    double cpus = 0;
    parse_decimal(options->cpus ?: "0", &cpus);
    return (struct limits){
        .of = {[CONTROL_MEMORY] = size_or(options->memory, memory / 4 * 3),
               [CONTROL_PIDS] = options->pids.is_set ? (uint64_t)options->pids.value : DEFAULT_PIDS,
               [CONTROL_CPU] = (uint64_t)(cpus * 1000 + 0.5)}};
}

/* The default leaves a tenth of the free space to others, but is at least 1 GiB. */
uint64_t options_disk(const struct run_options *options, uint64_t available)
{
    return size_or(options->disk, min_u64(DEFAULT_DISK, max_u64(available / 10 * 9, GIB)));
}

uint64_t options_keep_output(const struct run_options *options)
{
    return size_or(options->keep_output, DEFAULT_KEEP_OUTPUT);
}

bool options_host_network(const struct run_options *options)
{
    return options->net && strcmp(options->net, "host") == 0;
}
