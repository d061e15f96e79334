/* What `diff` prints. */
#pragma once

#include "client/cli/show.h"

performer request_diff;
result_shower show_diff;
