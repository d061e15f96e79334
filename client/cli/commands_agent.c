/* The commands that serve agents and show their work. */
#include "client/cli/commands.h"

const struct command agent_commands[] = {{0}};
