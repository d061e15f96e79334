/* What `replay` prints, and how it exits. */
#pragma once

#include "client/cli/show.h"

result_shower show_replay;
int status_of_replay(const json_t *result);
