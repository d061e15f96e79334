/* The keys of snapfs.yaml. */
#include "fs/base/spelling.h"
#include "fs/base/units.h"
#include "fs/tree/path.h"
#include "snapd/project/project_file.h"
#include "snapd/project/yaml_document.h"

struct parser {
    const struct caller *caller;
    struct document document;
    struct project_file *file;
    struct service *service; /* that is being read, or NULL */
    bool skips_others;       /* it passes over keys that are not in its table */
};

struct file_key {
    const char *name;
    int (*read)(struct parser *parser, const struct pair *pair);
    const char *option; /* in place of that: the run option that Compose's key stands for */
};

static int read_words(struct parser *parser, const struct pair *pair, struct strings *out)
{
    AUTO_ARRAY struct nodes items = {0};
    TRY(node_items(&parser->document, pair->value, pair->name, &items));
    ARRAY_EACH (item, &items) {
        const char *text;
        TRY(node_text(&parser->document, *item, phrase("an item of %s", pair->name).text, &text));
        TRY(strings_add(out, text));
    }
    return 0;
}

/* Of several lines, the first that fails ends the script. */
static int read_script(struct parser *parser, const struct pair *pair, char **out)
{
    const char *text;
    TRY(node_text(&parser->document, pair->value, pair->name, &text));
    if (node_is_null(pair->value) || !text[strspn(text, " \t\n")])
        return FAIL_NODE(&parser->document, pair->key, "%s must be a shell command, and is empty",
                         pair->name);
    const char *rest = strchrnul(text, '\n');
    AUTO_BUF struct buf script = {0};
    return buf_printf(&script, "%s%s", rest[strspn(rest, " \t\n")] ? "set -e\n" : "", text)
               ?: text_set(out, script.data);
}

static int add_setting(struct parser *parser, const struct run_option *option,
                       const yaml_node_t *node, const char *value)
{
    struct project_setting setting = {parser->service ? parser->service->name : NULL, option,
                                      .line = node_line(node)};
    return project_file_add_setting(parser->caller, parser->file, setting, value);
}

/* As in Compose, a variable without a value is the user's own. */
static int spell_variable(struct parser *parser, const struct pair *variable, struct buf *out)
{
    const char *value;
    bool has_value = !node_is_null(variable->value);
    TRY(node_text(&parser->document, variable->value, variable->name, &value));
    return buf_printf(out, "%s%s%s", variable->name, has_value ? "=" : "", has_value ? value : "");
}

static int read_variables(struct parser *parser, const struct pair *pair,
                          const struct run_option *option)
{
    AUTO_ARRAY struct pairs variables = {0};
    TRY(node_pairs(&parser->document, pair->value, pair->name, &variables));
    ARRAY_EACH (variable, &variables) {
        AUTO_BUF struct buf text = {0};
        TRY(spell_variable(parser, variable, &text));
        TRY(add_setting(parser, option, variable->key, buf_text(&text)));
    }
    return 0;
}

/* Compose may spell out the address and the protocol, which are the only ones here. */
static int add_port(struct parser *parser, const struct run_option *option, const yaml_node_t *node,
                    const char *text)
{
    text += starts_with(text, "127.0.0.1:") ? strlen("127.0.0.1:") : 0;
    const char *slash = strchrnul(text, '/');
    int length = (int)(strcmp(slash, "/tcp") == 0 ? (size_t)(slash - text) : strlen(text));
    return add_setting(parser, option, node,
                       phrase("%s%.*s", *text == ':' ? "0" : "", length, text).text);
}

static int read_values(struct parser *parser, const struct pair *pair,
                       const struct run_option *option)
{
    AUTO_ARRAY struct nodes items = {0};
    bool is_list = option->field.type == &texts_type;
    struct phrase what = phrase("%s%s", is_list ? "an item of " : "", pair->name);
    TRY(is_list ? node_items(&parser->document, pair->value, pair->name, &items)
                : ARRAY_PUSH(&items, pair->value));
    ARRAY_EACH (item, &items) {
        const char *text;
        TRY(node_text(&parser->document, *item, what.text, &text));
        if (node_is_null(*item))
            return FAIL_NODE(&parser->document, *item, "%s is empty", what.text);
        TRY((option->syntax == SYNTAX_PORTS ? add_port : add_setting)(parser, option, *item, text));
    }
    return 0;
}

#define IS_OPTION(option, member) ((option)->field.offset == offsetof(struct run_options, member))

/* A recorded service would have a network of its own, where nothing could reach it. */
static bool belongs(const struct parser *parser, const struct run_option *option)
{
    if (parser->service && (IS_OPTION(option, record) || IS_OPTION(option, seed)))
        return false;
    return !(option->field.flags & LOCAL) || IS_OPTION(option, linger);
}

static int read_option(struct parser *parser, const struct pair *pair,
                       const struct run_option *option)
{
    bool flag;
    if (!belongs(parser, option))
        return FAIL_NODE(&parser->document, pair->key,
                         "%s is not allowed here; give it to snapfs run or snapfs config",
                         pair->name);
    if (option->field.type == &optional_flag_type)
        return node_flag(&parser->document, pair->value, pair->name, &flag)
                   ?: add_setting(parser, option, pair->value, flag ? "true" : "false");
    return option->syntax == SYNTAX_VARIABLE && pair->value->type == YAML_MAPPING_NODE
               ? read_variables(parser, pair, option)
               : read_values(parser, pair, option);
}

static int refuse_key(struct parser *parser, const struct pair *pair, const struct file_key *keys)
{
    struct suggestion nearest = {.typed = pair->name};
    struct phrase all = {""};
    for (; keys->name; keys++) {
        suggestion_offer(&nearest, keys->name);
        all = phrase("%s%s, ", all.text, keys->name);
    }
    EACH_RUN_OPTION (option)
        if (belongs(parser, option))
            suggestion_offer(&nearest, option->flag);
    int r = FAIL_NODE(&parser->document, pair->key, "unknown key \"%s\"", pair->name);
    error_suggest(parser->caller->error, nearest.best);
    if (!nearest.best)
        error_hint(parser->caller->error, "the keys here are %sand the options of snapfs run",
                   all.text);
    return r;
}

/* As in Compose, a key that starts with x- is the user's own, for what an alias repeats. */
static int read_keys(struct parser *parser, const yaml_node_t *node, const char *what,
                     const struct file_key *keys)
{
    AUTO_ARRAY struct pairs pairs = {0};
    TRY(node_pairs(&parser->document, node, what, &pairs));
    ARRAY_EACH (pair, &pairs) {
        const struct file_key *key = keys;
        while (key->name && strcmp(key->name, pair->name) != 0)
            key++;
        const struct run_option *option = run_option_named(key->option ?: pair->name);
        TRY(key->read                       ? key->read(parser, pair)
            : parser->skips_others          ? 0
            : option                        ? read_option(parser, pair, option)
            : starts_with(pair->name, "x-") ? 0
                                            : refuse_key(parser, pair, keys));
    }
    return 0;
}

static int read_command(struct parser *parser, const struct pair *pair)
{
    AUTO_FREE char *script = NULL;
    if (pair->value->type == YAML_SEQUENCE_NODE)
        return read_words(parser, pair, &parser->service->command);
    return read_script(parser, pair, &script) ?: service_set_script(parser->service, script);
}

static int read_ready(struct parser *parser, const struct pair *pair)
{
    struct service *service = parser->service;
    TRY(read_script(parser, pair, &service->ready));
    if (service->ready[strspn(service->ready, "0123456789-")])
        return 0;
    char *end;
    long port = strtol(service->ready, &end, 10);
    if (*end || port < 1 || port > UINT16_MAX)
        return FAIL_NODE(&parser->document, pair->value, "ready: %s is not a port", service->ready);
    service->ready_port = (uint16_t)port;
    return text_set(&service->ready, NULL);
}

static int read_ready_timeout(struct parser *parser, const struct pair *pair)
{
    const char *text;
    TRY(node_text(&parser->document, pair->value, pair->name, &text));
    return parse_duration(text, &parser->service->ready_timeout) == 0
               ? 0
               : FAIL_NODE(&parser->document, pair->value,
                           "%s \"%s\" is not a duration; " DURATION_HINT, pair->name, text);
}

/* Returns 1 if the dependency must have ended. */
static int read_condition(struct parser *parser, const struct pair *dependency)
{
    static const char *const conditions[] = {"service_completed_successfully", "service_healthy",
                                             "service_started"};
    AUTO_ARRAY struct pairs pairs = {0};
    struct suggestion nearest = {.typed = "service_started"};
    TRY(node_pairs(&parser->document, dependency->value, dependency->name, &pairs));
    ARRAY_EACH (pair, &pairs) {
        if (strcmp(pair->name, "condition") != 0)
            return FAIL_NODE(&parser->document, pair->key,
                             "unknown key \"%s\"; a dependency has only a condition", pair->name);
        TRY(node_text(&parser->document, pair->value, pair->name, &nearest.typed));
    }
    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        if (strcmp(nearest.typed, conditions[i]) == 0)
            return i == 0;
        suggestion_offer(&nearest, conditions[i]);
    }
    int r =
        FAIL_NODE(&parser->document, dependency->value, "unknown condition \"%s\"", nearest.typed);
    error_suggest(parser->caller->error, nearest.best);
    return r;
}

static int add_dependency(struct parser *parser, const yaml_node_t *node, bool must_complete)
{
    const char *name;
    TRY(node_text(&parser->document, node, "an item of depends_on", &name));
    return ARRAY_PUSH_OWNING(&parser->service->depends_on, name,
                             (struct dependency){strdup(name), node_line(node), must_complete, 0});
}

static int read_depends_on(struct parser *parser, const struct pair *pair)
{
    AUTO_ARRAY struct nodes names = {0};
    AUTO_ARRAY struct pairs conditional = {0};
    TRY(pair->value->type == YAML_MAPPING_NODE
            ? node_pairs(&parser->document, pair->value, pair->name, &conditional)
            : node_items(&parser->document, pair->value, pair->name, &names));
    ARRAY_EACH (name, &names)
        TRY(add_dependency(parser, *name, false));
    ARRAY_EACH (each, &conditional) {
        int must_complete = TRY(read_condition(parser, each));
        TRY(add_dependency(parser, each->key, must_complete));
    }
    return 0;
}

static const struct file_key service_keys[] = {
    {"command", .read = read_command},
    {"ready", .read = read_ready},
    {"ready_timeout", .read = read_ready_timeout},
    {"depends_on", .read = read_depends_on},
    {"ports", .option = "publish"},
    {"environment", .option = "env"},
    {"working_dir", .option = "cwd"},
    {0},
};

static int read_services(struct parser *parser, const struct pair *pair)
{
    struct project_file *file = parser->file;
    AUTO_ARRAY struct pairs services = {0};
    file->services_from = PROJECT_FILE;
    TRY(node_pairs(&parser->document, pair->value, pair->name, &services));
    ARRAY_EACH (each, &services) {
        TRY(project_file_add_service(file, each->name, node_line(each->key),
                                     parser->caller->error));
        parser->service = ARRAY_LAST(&file->services);
        TRY(read_keys(parser, each->value, each->name, service_keys));
        if (!parser->service->command.count)
            return FAIL_NODE(&parser->document, each->key, "%s has no command", each->name);
    }
    parser->service = NULL;
    return project_file_link(file, parser->caller->error);
}

static int read_setup(struct parser *parser, const struct pair *pair)
{
    return read_script(parser, pair, &parser->file->setup);
}

static int read_test(struct parser *parser, const struct pair *pair)
{
    return read_script(parser, pair, &parser->file->test);
}

static int read_protect(struct parser *parser, const struct pair *pair)
{
    return read_words(parser, pair, &parser->file->protect);
}

static int read_inputs(struct parser *parser, const struct pair *pair)
{
    AUTO_STRINGS struct strings given = {0};
    TRY(read_words(parser, pair, &given));
    ARRAY_EACH (input, &given) {
        AUTO_BUF struct buf path = {0};
        if (**input == '/' || path_normalise(*input, &path) < 0 || !path.length)
            return FAIL_NODE(&parser->document, pair->value,
                             "the input \"%s\" is not a path within the project", *input);
        TRY(strings_add(&parser->file->inputs, path.data));
    }
    return 0;
}

static int read_value(struct parser *parser, const struct pair *pair, char **out)
{
    const char *text;
    TRY(node_text(&parser->document, pair->value, pair->name, &text));
    if (node_is_null(pair->value) || !*text)
        return FAIL_NODE(&parser->document, pair->key, "%s is empty", pair->name);
    return text_set(out, text);
}

static int read_source(struct parser *parser, const struct pair *pair)
{
    struct project_image *image = &parser->file->image;
    AUTO_FREE char *name = NULL;
    if (image->file)
        return FAIL_NODE(&parser->document, pair->key, "give only one of image and dockerfile");
    image->file = PROJECT_FILE;
    image->line = node_line(pair->key);
    return strcmp(pair->name, "dockerfile") == 0
               ? read_value(parser, pair, &image->dockerfile)
               : read_value(parser, pair, &name) ?: project_image_set_name(image, name);
}

static int read_context(struct parser *parser, const struct pair *pair)
{
    return read_value(parser, pair, &parser->file->image.context);
}

static int read_target(struct parser *parser, const struct pair *pair)
{
    return read_value(parser, pair, &parser->file->image.target);
}

static int read_project(struct parser *parser, const struct pair *pair)
{
    return read_value(parser, pair, &parser->file->image.project);
}

static int add_build_argument(struct parser *parser, const yaml_node_t *node, const char *text)
{
    struct project_image *image = &parser->file->image;
    AUTO_BUF struct buf own = {0};
    if (!*text || *text == '=')
        return FAIL_NODE(&parser->document, node, "a build argument has no name");
    if (strchr(text, '='))
        return strings_add(&image->arguments, text);
    return TRY(project_image_take_variable(parser->caller, image, text, &own))
               ? strings_printf(&image->arguments, "%s=%s", text, buf_text(&own))
               : 0;
}

static int read_build_arguments(struct parser *parser, const struct pair *pair)
{
    AUTO_STRINGS struct strings given = {0};
    AUTO_ARRAY struct pairs variables = {0};
    TRY(pair->value->type == YAML_MAPPING_NODE
            ? node_pairs(&parser->document, pair->value, pair->name, &variables)
            : read_words(parser, pair, &given));
    ARRAY_EACH (variable, &variables) {
        AUTO_BUF struct buf text = {0};
        TRY(spell_variable(parser, variable, &text) ?: strings_add(&given, buf_text(&text)));
    }
    ARRAY_EACH (text, &given)
        TRY(add_build_argument(parser, pair->value, *text));
    return 0;
}

#define IMAGE_KEYS                                                                       \
    {"image", .read = read_source}, {"dockerfile", .read = read_source},                 \
        {"context", .read = read_context}, {"build_args", .read = read_build_arguments}, \
        {"target", .read = read_target},                                                 \
    {                                                                                    \
        "project", .read = read_project                                                  \
    }

static const struct file_key image_keys[] = {IMAGE_KEYS, {0}};

static const struct file_key top_keys[] = {
    {"setup", .read = read_setup},
    {"inputs", .read = read_inputs},
    {"test", .read = read_test},
    {"protect", .read = read_protect},
    {"services", .read = read_services},
    {"environment", .option = "env"},
    IMAGE_KEYS,
    {0},
};

static int parse(const struct caller *caller, const struct buf *text, const struct file_key *keys,
                 struct project_file *file)
{
    struct parser parser = {caller,
                            {.name = PROJECT_FILE, .error = caller->error},
                            file,
                            .skips_others = keys == image_keys};
    const yaml_node_t *root = NULL;
    file->exists = true;
    int r =
        document_load(&parser.document, text, &root) ?: read_keys(&parser, root, "the file", keys);
    document_release(&parser.document);
    return r;
}

int project_file_parse_yaml(const struct caller *caller, const struct buf *text,
                            struct project_file *file)
{
    return parse(caller, text, top_keys, file);
}

int project_file_parse_image(const struct caller *caller, const struct buf *text,
                             struct project_file *file)
{
    return parse(caller, text, image_keys, file);
}
