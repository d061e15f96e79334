/* What is done at each of Claude Code's hook events. */
#pragma once

#include "client/flows/daemon_call.h"

/* The result has the `event`, and if it concerned one, a `workspace`. */
int hook_serve(const json_t *input, json_t **answer);
