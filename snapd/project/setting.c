#include "snapd/project/setting.h"

#include "snapd/core/hostpath.h"

int setting_put(const struct project_setting *setting, struct run_options *options)
{
    const struct field *field = &setting->option->field;
    void *value = field_value(field, options);
    if (field->type == &texts_type)
        return strings_add(value, setting->value);
    if (field->type == &text_type)
        return text_set(value, setting->value);
    if (field->type == &optional_flag_type)
        *(struct optional_flag *)value = SOME_FLAG(strcmp(setting->value, "true") == 0);
    else
        *(struct optional_number *)value = SOME_NUMBER(strtoll(setting->value, NULL, 10));
    return 0;
}

/* A service has no timeout unless it is given one. */
static bool loosens_a_limit(const struct project_setting *setting,
                            const struct run_options *options)
{
    struct limits asked = options_limits(options), usual = options_limits(&no_options);
    for (enum controller i = 0; i < CONTROLLERS; i++)
        if (limit_is_looser(asked.of[i], usual.of[i]))
            return true;
    return limit_is_looser(options_disk(options, UINT64_MAX),
                           options_disk(&no_options, UINT64_MAX)) ||
           limit_is_looser((uint64_t)options_timeout(options, false),
                           (uint64_t)options_timeout(&no_options, setting->service));
}

static bool is_grant(const struct project_setting *setting, const struct run_options *options)
{
    const struct run_option *option = setting->option;
    if (option->syntax == SYNTAX_VARIABLE)
        return !strchr(setting->value, '=');
    if (option->field.flags & (TRAVELS | LOCAL))
        return loosens_a_limit(setting, options);
    if (option->field.type == &optional_flag_type)
        return strcmp(setting->value, "true") == 0;
    return !option->grants_nothing || strcmp(setting->value, option->grants_nothing) != 0;
}

static int check_number(const struct project_setting *setting, struct error *error)
{
    const char *text = setting->value;
    return *text && !text[strspn(text, "0123456789")]
               ? 0
               : FAIL(error, -EINVAL, "%s must be a whole number, and is \"%s\"",
                      setting->option->flag, text);
}

int setting_check(const struct caller *caller, const char *directory,
                  struct project_setting *setting)
{
    const struct run_option *option = setting->option;
    AUTO_RUN_OPTIONS struct run_options given = {0}, checked = {0};
    AUTO_BUF struct buf path = {0};
    bool is_path = option->syntax == SYNTAX_HOST_PATH;
    TRY(option->field.type == &optional_number_type ? check_number(setting, caller->error) : 0);
    if (is_path)
        TRY(host_path_expand(caller, setting->value, &path)
                ?: text_set(&setting->value, buf_text(&path)));
    TRY(setting_put(setting, &given));
    TRY(options_merge(&no_options, &given, directory ?: "/", &checked, caller->error));
    setting->is_grant = is_grant(setting, &checked);
    return is_path
               ? text_set(&setting->value, *strings_array(field_value(&option->field, &checked)))
               : 0;
}

int setting_describe(const struct project_setting *setting, struct buf *out)
{
    bool is_flag = setting->option->field.type == &optional_flag_type;
    return buf_printf(out, "%s%s--%s%s%s", setting->service ?: "", setting->service ? ": " : "",
                      setting->option->flag, is_flag ? "" : " ", is_flag ? "" : setting->value);
}

bool setting_is_for(const struct project_setting *setting, const char *service)
{
    return strcmp(setting->service ?: "", service ?: "") == 0;
}
