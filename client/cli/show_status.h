/* What `status`, `ls` and `prune` print. */
#pragma once

#include "client/cli/show.h"

result_printer show_status, show_workspaces;
reply_printer show_prune;

/* On a terminal, says that a workspace is behind its directory, unless `count` is 0. */
void remark_if_behind(const char *workspace, json_int_t count);
