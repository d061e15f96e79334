#include "client/mcp/registry.h"

#include "client/mcp/bounds.h"
#include "client/proto/run_options.h"
#include "fs/base/spelling.h"
#include "fs/base/utf8.h"

static const struct tool *tool_at(size_t index)
{
    static const struct tool *const groups[] = {history_tools, run_tools, file_tools,
                                                landing_tools};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct tool *tool = groups[i]; tool->name; tool++)
            if (index-- == 0)
                return tool;
    return NULL;
}

static bool is_offered(const struct mcp_settings *settings, const struct tool *tool)
{
    return settings->allow_apply || !(tool->traits & TOOL_APPLIES);
}

/* Returns the tool's own parameters, and then the run options that a model may set. */
static bool parameter_at(const struct tool *tool, size_t index, struct parameter *out)
{
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        if (index-- == 0)
            return *out = *parameter, true;
    EACH_RUN_OPTION (option) {
        if (!(tool->traits & TOOL_TAKES_RUN_OPTIONS) || !option->for_models || index-- > 0)
            continue;
        const struct field_type *type = option->field.type;
        *out = (struct parameter){option->field.name,
                                  type == &text_type              ? TAKES_TEXT
                                  : type == &texts_type           ? TAKES_TEXTS
                                  : type == &optional_number_type ? TAKES_COUNT
                                                                  : TAKES_FLAG,
                                  false, option->for_models};
        return true;
    }
    return false;
}

bool tool_takes(const struct tool *tool, const char *name)
{
    struct parameter parameter;
    for (size_t i = 0; parameter_at(tool, i, &parameter); i++)
        if (strcmp(parameter.name, name) == 0)
            return true;
    return false;
}

static json_t *describe_parameter(const struct parameter *parameter)
{
    enum parameter_kind kind = parameter->kind;
    json_t *schema = kind == TAKES_TEXTS
                         ? json_pack("{s:s, s:{s:s}}", "type", "array", "items", "type", "string")
                     : kind == TAKES_COUNT
                         ? json_pack("{s:s, s:i}", "type", "integer", "minimum", 0)
                         : json_pack("{s:s}", "type", kind == TAKES_FLAG ? "boolean" : "string");
    json_put(schema, "description", json_string(parameter->description));
    return schema;
}

static json_t *describe_parameters(const struct tool *tool)
{
    AUTO_JSON json_t *properties = json_object(), *required = json_array();
    struct parameter parameter;
    for (size_t i = 0; parameter_at(tool, i, &parameter); i++)
        if (json_put(properties, parameter.name, describe_parameter(&parameter)) < 0 ||
            (parameter.required && json_push(required, json_string(parameter.name)) < 0))
            return NULL;
    return json_pack("{s:s, s:O, s:O, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

json_t *tools_describe(const struct mcp_settings *settings)
{
    AUTO_JSON json_t *tools = json_array();
    const struct tool *tool;
    for (size_t i = 0; (tool = tool_at(i)); i++) {
        if (!is_offered(settings, tool))
            continue;
        json_t *hints = json_pack("{s:b, s:b, s:b}", "readOnlyHint", tool->traits & TOOL_READS,
                                  "destructiveHint", tool->traits & (TOOL_APPLIES | TOOL_DESTROYS),
                                  "openWorldHint", tool->traits & TOOL_RUNS);
        if (json_push(tools, json_pack("{s:s, s:s, s:o, s:o}", "name", tool->name, "description",
                                       tool->description, "inputSchema", describe_parameters(tool),
                                       "annotations", hints)) < 0)
            return NULL;
    }
    return STEAL(tools);
}

const struct tool *tool_find(const struct mcp_settings *settings, const char *name,
                             struct error *error)
{
    struct suggestion nearest = {.typed = name};
    const struct tool *tool;
    for (size_t i = 0; (tool = tool_at(i)) && strcmp(tool->name, name) != 0; i++)
        if (is_offered(settings, tool))
            suggestion_offer(&nearest, tool->name);
    if (tool && is_offered(settings, tool))
        return tool;
    if (tool)
        error_format(error, 0, "%s writes to the user's directory, and needs --allow-apply", name);
    else if (nearest.best)
        error_format(error, 0, "no tool \"%s\" (did you mean \"%s\"?)", name, nearest.best);
    else
        error_format(error, 0, "no tool \"%.*s\"", (int)utf8_prefix(name, 200), name);
    return NULL;
}

/* Returns NULL, or what the value should be. */
static const char *check_value(enum parameter_kind kind, const json_t *value)
{
    switch (kind) {
    case TAKES_BYTES:
        return json_is_string(value) ? NULL : "a string";
    case TAKES_TEXTS:
        return json_is_texts(value) ? NULL : "an array of strings";
    case TAKES_COUNT:
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL
                                                                        : "an integer, 0 or more";
    case TAKES_FLAG:
        return json_is_boolean(value) ? NULL : "true or false";
    default:
        return json_is_text(value) ? NULL : "a string with no NUL";
    }
}

static int check_argument(struct tool_call *call, const char *name, const json_t *value)
{
    AUTO_BUF struct buf known = {0};
    struct parameter parameter;
    for (size_t i = 0; parameter_at(call->tool, i, &parameter); i++) {
        TRY(buf_printf(&known, "%s%s", known.length ? ", " : "it takes ", parameter.name));
        if (strcmp(parameter.name, name) != 0)
            continue;
        const char *wanted = check_value(parameter.kind, value);
        return wanted ? refuse(&call->answer, -EINVAL, "", "\"%s\" must be %s", name, wanted) : 0;
    }
    return refuse(&call->answer, -EINVAL, buf_text(&known), "%s has no argument \"%s\"",
                  call->tool->name, name);
}

/* Some models send null for all that they leave out, and JSON Schema takes 5.0 for an integer. */
static int check_arguments(struct tool_call *call)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(call->arguments, next, name, value)
    {
        double real = json_real_value(value);
        if (json_is_real(value) && real >= 0 && real < 1e15 && real == (double)(json_int_t)real)
            TRY(json_put(call->arguments, name, value = json_integer((json_int_t)real)));
        if (json_is_null(value))
            json_object_del(call->arguments, name);
        else
            TRY(check_argument(call, name, value));
    }
    for (const struct parameter *parameter = call->tool->parameters; parameter->name; parameter++)
        if (parameter->required && !json_object_get(call->arguments, parameter->name))
            return refuse(&call->answer, -EINVAL, parameter->description, "%s needs \"%s\"",
                          call->tool->name, parameter->name);
    return 0;
}

/* For a change, an empty list must not turn into "everything". */
static int check_paths(struct tool_call *call)
{
    const json_t *paths = json_object_get(call->arguments, "paths");
    return paths && !json_array_size(paths) && !(call->tool->traits & TOOL_READS)
               ? refuse(&call->answer, -EINVAL, "leave it out for everything", "\"paths\" is empty")
               : 0;
}

int tool_perform(struct tool_call *call)
{
    TRY(check_arguments(call) ?: check_paths(call));
    return bounds_check_project(call) ?: call->tool->perform(call);
}
