/* Results about the store as a whole. */
#pragma once

#include "client/cli/show.h"

result_shower show_gc, show_df, show_fsck, show_doctor;
int status_of_check(const json_t *result);
