#include "client/cli/commands.h"

#include "client/cli/command_tables.h"
#include "fs/base/spelling.h"

#include <string.h>

const struct command *command_at(size_t index)
{
    static const struct command *const groups[] = {
        workspace_commands, status_commands, run_commands,   up_commands,
        landing_commands,   remote_commands, store_commands, agent_commands};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct command *command = groups[i]; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}

int command_find(const char *name, const struct command **out, struct error *error)
{
    struct suggestion nearest = {.typed = name};
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        if (strcmp(command->name, name) == 0) {
            *out = command;
            return 0;
        }
        suggestion_offer(&nearest, command->name);
    }
    if (nearest.best)
        return FAIL(error, -EINVAL, "no command \"%s\" (did you mean \"%s\"?)", name, nearest.best);
    return FAIL_HINT(error, -EINVAL, "snapfs --help lists them", "no command \"%s\"", name);
}
