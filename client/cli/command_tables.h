/* What the tables of commands share. Each table ends with a NULL name. */
#pragma once

#include "client/cli/command.h"

#define OPTIONS(...) ((const struct option_spec[]){__VA_ARGS__, {0}})
#define WORKSPACE                      \
    {                                  \
        "workspace", TEXT, "WS", false \
    }
#define REF                       \
    {                             \
        "ref", TEXT, "REF", false \
    }
#define PATH                        \
    {                               \
        "path", TEXT, "PATH", false \
    }
#define NO_SERVICES                                                     \
    {                                                                   \
        "no-services", FLAG, NULL, "skip the setup and the services", 0 \
    }

extern const struct command agent_commands[], landing_commands[], remote_commands[], run_commands[],
    status_commands[], store_commands[], up_commands[], workspace_commands[];
