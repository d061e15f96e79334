/* The list of all commands, and what works from it. */
#pragma once

#include "client/cli/command.h"

/* The list ends with a NULL title. */
extern const struct command_group {
    const char *title;
    const struct command *commands;
} command_groups[];

/* Returns NULL beyond the last. */
const struct command *command_at(size_t index);
int command_find(const char *name, const struct command **out, struct error *error);

/* arguments.c: on failure, `out` still says whether JSON was requested, and for which command. */
int arguments_parse(char **argv, struct invocation *out, struct error *error);

/* complete.c and manual.c: shell completion, and the man pages. Each returns the exit status. */
int complete_main(char **words);
int manual_main(char **arguments);
