#include "client/cli/commands.h"

#include "client/cli/command_tables.h"
#include "fs/base/spelling.h"

#include <string.h>

const struct command_group command_groups[] = {
    {"Workspaces and snapshots", workspace_commands},
    {"Status and history", status_commands},
    {"Runs", run_commands},
    {"Services", up_commands},
    {"Testing and landing changes", landing_commands},
    {"Sharing", remote_commands},
    {"The store", store_commands},
    {"Agents", agent_commands},
    {0},
};

const struct command *command_at(size_t index)
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *command = group->commands; command->name; command++)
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
