#include "snapd/remote/admit.h"

#include "snapd/git/identity.h"
#include "snapd/sandbox/sandbox.h"

enum {
    LIST_LIMIT = 10000, /* of lists in which each item is compared with every other */
    DROPPED_SHOWN = 100,
};

int admit_sizes(const struct push_manifest *manifest, struct error *error)
{
    const struct run_record *run = &manifest->run;
    size_t longest = max_u64(run->environment.count, run->toolchain.count);
    longest = max_u64(longest, run->variables.count);
    EACH_RUN_OPTION (option) {
        if (option->field.type != &texts_type || !(option->field.flags & TRAVELS))
            continue;
        const struct strings *in_config =
                                 field_value(&option->field, config_options(manifest->config)),
                             *in_run = field_value(&option->field, &run->options);
        longest = max_u64(longest, max_u64(in_config->count, in_run->count));
    }
    return longest > LIST_LIMIT
               ? FAIL(error, -E2BIG,
                      "over 10,000 variables or toolchain paths cannot be transferred")
               : 0;
}

/* `value` is NULL for a flag. */
static int note_dropped(struct strings *dropped, const char *flag, const char *value)
{
    AUTO_BUF struct buf words = {0};
    TRY(buf_printf(&words, "--%s%s%.1000s", flag, value ? " " : "", value ?: ""));
    return dropped->count == DROPPED_SHOWN || strings_contain(dropped, words.data)
               ? 0
               : strings_add(dropped, words.data);
}

static int note_option(struct strings *dropped, const struct run_option *option,
                       const struct run_options *options)
{
    const struct field *field = &option->field;
    const void *value = field_value(field, options);
    if (field_is_empty(field, options))
        return 0;
    if (field->type == &optional_flag_type)
        return ((const struct optional_flag *)value)->value
                   ? note_dropped(dropped, option->flag, NULL)
                   : 0;
    if (field->type == &optional_number_type)
        return note_dropped(dropped, option->flag,
                            phrase("%lld", ((const struct optional_number *)value)->value).text);
    if (field->type == &text_type) {
        const char *text = *(char *const *)value;
        return option->grants_nothing && strcmp(text, option->grants_nothing) == 0
                   ? 0
                   : note_dropped(dropped, option->flag, text);
    }
    ARRAY_EACH (item, (const struct strings *)value)
        TRY(note_dropped(dropped, option->flag, *item));
    return 0;
}

/* A limit that cannot be enforced here would keep every run from starting. */
static int drop_limits(struct cgroups *cgroups, struct run_options *options,
                       struct strings *dropped)
{
    struct limits asked = options_limits(options), usual = options_limits(&no_options);
    for (enum controller i = 0; i < CONTROLLERS; i++) {
        if (limit_is_looser(asked.of[i], usual.of[i]) ||
            (cgroups && !sandbox_can_limit(cgroups, i))) {
            TRY(note_option(dropped, limit_option(i), options));
            field_clear(&limit_option(i)->field, options);
        }
    }
    if (limit_is_looser(options_disk(options, UINT64_MAX), options_disk(&no_options, UINT64_MAX))) {
        TRY(note_dropped(dropped, "disk", options->disk));
        free(STEAL(options->disk));
    }
    return 0;
}

static int copy_what_travels(const struct schema *schema, const void *from, void *to)
{
    AUTO_JSON json_t *json = schema_encode(schema, from, TRAVELS);
    return json ? schema_decode(schema, json, TRAVELS, to) : -ENOMEM;
}

static int admit_options(struct cgroups *cgroups, const struct run_options *given,
                         struct run_options *out, struct strings *dropped)
{
    AUTO_RUN_OPTIONS struct run_options unchecked = {0};
    TRY(copy_what_travels(&run_options_schema, given, &unchecked));
    int r = options_merge(&no_options, &unchecked, NULL, out, &(struct error){0});
    TRY(r == -EINVAL ? -EBADMSG : r);
    EACH_RUN_OPTION (option)
        if (!(option->field.flags & (TRAVELS | LOCAL)))
            TRY(note_option(dropped, option, given));
    return drop_limits(cgroups, out, dropped);
}

/* A variable with no value would take that of whoever starts a run here. */
static int admit_config(struct cgroups *cgroups, const struct config *given, struct config **out,
                        struct strings *dropped)
{
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(admit_options(cgroups, config_options(given), &options, dropped));
    for (size_t i = options.env.count; i-- > 0;) {
        if (!strchr(options.env.items[i], '=')) {
            TRY(note_dropped(dropped, "env", options.env.items[i]));
            strings_remove(&options.env, i);
        }
    }
    return config_new(&options, out);
}

static bool is_plausible(const struct run_record *run)
{
    ARRAY_EACH (variable, &run->environment)
        if (!strchr(*variable, '='))
            return false;
    return run->command.count && run->cwd && *run->reason && strcmp(run->reason, "running") != 0 &&
           run->limits.output.value <= (json_int_t)MAX_KEEP_OUTPUT &&
           (!run->options.git_config || git_identity_is_all(run->options.git_config));
}

int admit(struct cgroups *cgroups, const struct push_manifest *given, struct push_manifest *out,
          struct strings *dropped)
{
    TRY(admit_config(cgroups, given->config, &out->config, dropped));
    if (!given->has_run)
        return 0;
    if (!is_plausible(&given->run))
        return -EBADMSG;
    TRY(copy_what_travels(&run_record_schema, &given->run, &out->run));
    TRY(admit_options(cgroups, &given->run.options, &out->run.options, dropped));
    out->run.options.pulled = true; /* so its PATH and HOME choose nothing of the host's */
    return text_set(&out->run.options.git_config, given->run.options.git_config);
}
