/* The list of all commands. */
#pragma once

#include "client/cli/command.h"

/* Returns NULL beyond the last. */
const struct command *command_at(size_t index);
int command_find(const char *name, const struct command **out, struct error *error);
