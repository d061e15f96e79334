/* From the words of a command line to a request. Options may stand anywhere before "--". */
#pragma once

#include "client/cli/command.h"

/* On failure, `out` still says whether JSON was requested, and for which command. */
int arguments_parse(char **argv, struct invocation *out, struct error *error);
