/* mcp, hook and report: the commands that the client performs itself. */
#pragma once

#include "client/cli/show.h"

performer request_mcp;

performer request_hook;
result_shower show_hook;
int status_of_hook(const json_t *result);

performer request_report;
