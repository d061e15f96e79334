/* The commands that reach other stores. */
#include "client/cli/commands.h"

const struct command remote_commands[] = {{0}};
