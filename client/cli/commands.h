/* What the tables of commands share. Each table ends with a NULL name. */
#pragma once

#include "client/cli/cli.h"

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

extern const struct command agent_commands[], landing_commands[], remote_commands[], run_commands[],
    store_commands[];
extern const struct option_spec run_options[];

/* The run options of a request, with the environment. */
json_t *run_fields_of(const json_t *request);
