/* mcp, hook and report: the commands that the client performs itself. */
#pragma once

#include "client/cli/show.h"

int request_mcp(const struct invocation *invocation, json_t **answer);

int request_hook(const struct invocation *invocation, json_t **answer);
result_shower show_hook;
int status_of_hook(const json_t *result);

int request_report(const struct invocation *invocation, json_t **answer);
