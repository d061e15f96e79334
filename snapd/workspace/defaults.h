/* Setting a workspace's default run options. It is durable when the call returns. */
#pragma once

#include "snapd/workspace/workspace.h"

/* Applies the options among the fields of `request` to the defaults, or to none if `reset`. */
int defaults_set(const struct caller *caller, struct workspace *workspace,
                 const struct run_options *given, bool reset);
