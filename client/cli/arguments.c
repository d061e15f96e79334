/* From the words of a command line to a request. Options may stand anywhere before "--". */
#include "client/cli/commands.h"
#include "client/cli/help.h"
#include "fs/base/spelling.h"

#include <string.h>

struct parser {
    struct invocation *invocation;
    char **next;
    const struct argument_spec *argument; /* the one to be filled next */
    struct error *error;
};

static bool take_common_option(struct invocation *invocation, const char *word)
{
    bool *flag = strcmp(word, "--json") == 0                              ? &invocation->json
                 : strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ? &invocation->help
                 : strcmp(word, "--version") == 0                         ? &invocation->version
                                                                          : NULL;
    if (flag)
        *flag = true;
    return flag;
}

static int set_field(const struct parser *parser, const char *name, enum value_kind kind,
                     const char *value)
{
    json_t *request = parser->invocation->request;
    struct phrase spelled = field_name(name);
    const char *field = kind == CHOICE ? CHOICES_FIELD : spelled.text;
    if (kind == NUMBER) {
        char *end;
        long long number = strtoll(value, &end, 10);
        if (end == value || end[strspn(end, " \r\n")])
            return FAIL(parser->error, -EINVAL, "--%s \"%s\" is not a whole number", name, value);
        return json_put(request, field, json_integer(number));
    }
    if (kind == FLAG || kind == TEXT)
        return json_put(request, field, kind == FLAG ? json_true() : json_bytes(value));
    if (!json_object_get(request, field))
        TRY(json_put(request, field, json_array()));
    return json_push(json_object_get(request, field),
                     kind == LIST ? json_bytes(value)
                                  : json_pack("{s:o}", name, json_bytes(value)));
}

/* The flag that a word such as --no-detach switches off, or NULL. */
static const struct option_spec *find_negated(const struct command *command, const char *word)
{
    const struct option_spec *option;
    for (size_t i = 0; starts_with(word, "--no-") && (option = option_at(command, i)); i++)
        if (strcmp(word + 5, option->name) == 0 && option_is_negatable(option))
            return option;
    return NULL;
}

/* Fails, naming them, if the option belongs to other commands. */
static int check_not_misplaced(const struct parser *parser, const char *word, int length)
{
    AUTO_BUF struct buf owners = {0};
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++)
        if (option_find(command, word))
            TRY(buf_printf(&owners, "%s%s", owners.length ? ", " : "", command->name));
    if (!owners.length)
        return 0;
    return FAIL(parser->error, -EINVAL, "%.*s is not an option of %s, but of %s", length, word,
                parser->invocation->command->name, owners.data);
}

static int option_unknown(const struct parser *parser, const char *word, int length)
{
    char name[64];
    snprintf(name, sizeof(name), "%.*s", length - 2, word + 2);
    struct suggestion nearest = {.typed = name};
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(parser->invocation->command, i)); i++)
        suggestion_offer(&nearest, option->name);
    suggestion_offer(&nearest, "help");
    if (nearest.best)
        return FAIL(parser->error, -EINVAL, "no option --%s (did you mean --%s?)", name,
                    nearest.best);
    TRY(check_not_misplaced(parser, word, length));
    return FAIL(parser->error, -EINVAL, "no option %.*s", length, word);
}

static int take_option(struct parser *parser, const char *word)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    const char *value = word[length] ? word + length + is_long : NULL;
    const struct option_spec *option = option_find(parser->invocation->command, word);
    if (!option && (option = find_negated(parser->invocation->command, word)))
        return json_put(parser->invocation->request, field_name(option->name).text, json_false());
    if (!option)
        return option_unknown(parser, word, (int)length);
    if (option->kind == FLAG && value && !is_long && *value != '-') { /* as in -dp 3000 */
        AUTO_BUF struct buf rest = {0};
        TRY(set_field(parser, option->name, FLAG, NULL));
        return buf_printf(&rest, "-%s", value) ?: take_option(parser, rest.data);
    }
    if (option->kind == FLAG && value)
        return FAIL(parser->error, -EINVAL, "--%s takes no value", option->name);
    if (option->kind != FLAG && !value && (!(value = *parser->next++) || strcmp(value, "--") == 0))
        return FAIL(parser->error, -EINVAL, "--%s needs a value", option->name);
    return set_field(parser, option->name, option->kind, value);
}

/* A workspace is often named as its directory is, after which a shell's completion puts a slash. */
static size_t length_to_keep(const struct argument_spec *argument, const char *word)
{
    size_t length = strlen(word);
    bool is_name = starts_with(argument->name, "WS") || starts_with(argument->name, "REF");
    while (is_name && !strchr(word, '@') && length > 1 && strchr("/ \r", word[length - 1]))
        length--;
    return length;
}

static int take_argument(struct parser *parser, const char *word)
{
    const struct argument_spec *argument = parser->argument;
    if (!argument->field)
        return FAIL(parser->error, -EINVAL, "\"%s\" is one argument too many", word);
    parser->argument += argument->kind != LIST;
    AUTO_FREE char *value = strndup(word, length_to_keep(argument, word));
    return value ? set_field(parser, argument->field, argument->kind, value) : -ENOMEM;
}

/* An empty list, from an unset variable perhaps, must not turn into "everything". */
static int take_paths(struct parser *parser)
{
    if (!*parser->next)
        return FAIL(parser->error, -EINVAL, "no path follows --");
    while (*parser->next)
        TRY(set_field(parser, "paths", LIST, *parser->next++));
    return 0;
}

static int take_words(struct parser *parser)
{
    struct invocation *invocation = parser->invocation;
    unsigned traits = invocation->command->traits;
    for (bool options = true; *parser->next;) {
        const char *word = *parser->next++;
        if (options && strcmp(word, "--") == 0) {
            if (traits & TAKES_PATHS)
                return take_paths(parser);
            bool is_early = (traits & IS_RUN) && parser->argument->kind != LIST &&
                            invocation->command->arguments[1].kind == LIST;
            if (is_early && !parser->argument->optional)
                break;
            parser->argument += is_early;
            options = false;
        } else if (options && word[0] == '-' && word[1]) {
            if (!take_common_option(invocation, word))
                TRY(take_option(parser, word));
        } else {
            /* Once a run's command has begun, the options are its own. */
            options &= !((traits & IS_RUN) && parser->argument->kind == LIST);
            TRY(take_argument(parser, word));
        }
    }
    return 0;
}

static int parse_command(struct parser *parser)
{
    const struct invocation *invocation = parser->invocation;
    TRY(take_words(parser));
    const struct argument_spec *argument = parser->argument;
    if (argument->field && !argument->optional &&
        !json_object_get(invocation->request, argument->field))
        return FAIL(parser->error, -EINVAL, "%s is missing", argument->name);
    return 0;
}

static int parse(char **argv, struct invocation *out, struct error *error)
{
    while (*argv && take_common_option(out, *argv))
        argv++;
    if (*argv && strcmp(*argv, "help") == 0) {
        out->help = true;
        argv++;
    }
    if (!*argv)
        return out->help || out->version
                   ? 0
                   : FAIL_HINT(error, -EINVAL, "snapfs --help lists them", "no command was given");
    TRY(command_find(*argv, &out->command, error));
    if (!(out->request = json_pack("{s:s}", "verb", out->command->name)))
        return -ENOMEM;
    int r = parse_command(&(struct parser){out, argv + 1, out->command->arguments, error});
    AUTO_BUF struct buf usage = {0};
    if (r < 0 && help_usage(out->command, &usage) == 0)
        error_hint(error, "usage: %s", usage.data);
    return out->help ? 0 : r;
}

int arguments_parse(char **argv, struct invocation *out, struct error *error)
{
    int r = parse(argv, out, error);
    for (; r < 0 && *argv && strcmp(*argv, "--") != 0; argv++)
        out->json |= strcmp(*argv, "--json") == 0;
    return r;
}
