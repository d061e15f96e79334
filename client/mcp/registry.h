/* The list of all tools, and checking a call against its tool. */
#pragma once

#include "client/mcp/tool.h"

/* The result of tools/list. */
json_t *tools_describe(const struct mcp_settings *settings);
const struct tool *tool_find(const struct mcp_settings *settings, const char *name,
                             struct error *error);

bool tool_takes(const struct tool *tool, const char *name);

/* Checks the arguments, and performs the call. */
int tool_perform(struct tool_call *call);
