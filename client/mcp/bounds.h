/* What the user's settings allow. These functions set the call's answer only if they fail. */
#pragma once

#include "client/mcp/tool.h"

/* Also puts a name in place of each "." among the arguments, and sets the call's `dot`. */
int bounds_check_project(struct tool_call *call);

int bounds_check_replay(struct tool_call *call);
int bounds_check_rewind(struct tool_call *call);
int bounds_run_fields(struct tool_call *call, const char *ref, json_t **out);

/* The origin of the served project, which is imported if need be; or NULL if all are served. */
int bounds_origin(struct tool_call *call, const char **out);
