#include "client/cli/command.h"

#include "client/proto/run_options.h"
#include "client/proto/wire.h"

#include <string.h>

const struct option_spec run_options[] = {RUN_OPTIONS(AS_OPTION){0}};

struct phrase field_name(const char *option)
{
    struct phrase name = phrase("%s", option);
    for (char *dash; (dash = strchr(name.text, '-'));)
        *dash = '_';
    return name;
}

const struct option_spec *option_at(const struct command *command, size_t index)
{
    static const struct option_spec json = {"json", FLAG, NULL,
                                            "print the result as one JSON object", 0};
    for (size_t i = 0; i < COUNT_OF(command->options); i++)
        for (const struct option_spec *option = command->options[i]; option && option->name;
             option++)
            if (index-- == 0)
                return option;
    return index == 0 ? &json : NULL;
}

const struct option_spec *option_find(const struct command *command, const char *word)
{
    size_t length = strcspn(word + 2, "=");
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(command, i)); i++)
        if (word[1] == '-' ? strncmp(word + 2, option->name, length) == 0 && !option->name[length]
                           : word[1] == option->letter)
            return option;
    return NULL;
}

bool option_is_negatable(const struct option_spec *option)
{
    for (const struct option_spec *other = run_options; other->name; other++)
        if (other == option)
            return option->kind == FLAG;
    return false;
}
