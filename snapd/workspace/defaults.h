/* Setting a workspace's default run options. It is durable when the call returns. */
#pragma once

#include "snapd/workspace/workspace.h"

/* Applies `given` to the defaults. With `reset`, it replaces them. */
int defaults_set(const struct caller *caller, struct workspace *workspace,
                 const struct run_options *given, bool reset);
