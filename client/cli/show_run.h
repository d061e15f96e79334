/* Results about runs. */
#pragma once

#include "client/cli/show.h"

result_shower show_config, show_run, show_ending, show_ps, show_record, show_stop;
int status_of_run(const json_t *result);
