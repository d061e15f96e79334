/* What --help prints. */
#pragma once

#include "client/cli/command.h"

/* For all commands if `command` is NULL. */
void help_show(const struct command *command);
int help_usage(const struct command *command, struct buf *out);

extern const char help_tagline[], help_overview[];

/* Such as "--name WS". */
struct phrase help_spell(const struct option_spec *option);

/* reference.c: `snapfs __reference` prints docs/reference.md. */
int reference_main(char **arguments);
