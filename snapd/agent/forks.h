/* The forks in which `snapfs agent` starts its agents. */
#pragma once

#include "client/proto/run_options.h"
#include "snapd/core/daemon.h"

enum {
    AGENTS_MAX = 256
};

struct agent_request {
    const char *ref;
    const char *profile;             /* whose command starts the agent; or NULL */
    const struct strings *arguments; /* after that command, or else the whole command */
    const struct run_options *options;
    const char *name; /* or NULL */
    struct optional_number count;
    bool no_prompts;
};

/* Checks what it can, and only then forks. Gives the names, and the command to run in each. */
int agent_make_forks(const struct caller *caller, const struct agent_request *request,
                     struct strings *names, struct strings *command);
