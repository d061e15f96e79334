/* The daemon words its errors for the command line. A model has only the tools. */
#pragma once

#include "client/mcp/tool.h"

/*
 * Rewrites the error in a call's answer: a flag becomes the tool's argument and a command becomes
 * its tool, and the hint loses any advice that needs an argument which the tool does not have.
 */
int hints_translate(struct tool_call *call);
