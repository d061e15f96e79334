/* What `status`, `ls` and `prune` print. */
#pragma once

#include "client/cli/show.h"

result_printer show_status, show_workspaces;
reply_printer show_prune;

/* Says so, if `count` is not 0 and a person is there to read it. */
void remark_if_behind(const char *workspace, json_int_t count);
