/* Results about runs. */
#pragma once

#include "client/cli/show.h"

result_shower show_config, show_run;
int status_of_run(const json_t *result);
