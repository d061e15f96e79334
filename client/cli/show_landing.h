/* What merge, apply and update show, and how they exit. */
#pragma once

#include "client/cli/show.h"

void show_name_status(const json_t *changes);
result_shower show_landing;
result_shower show_merge_remarks; /* conflicts, and what was passed over */
int status_of_landing(const json_t *result);
