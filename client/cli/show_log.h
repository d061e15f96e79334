/* What `log` prints: a list, or a graph. */
#pragma once

#include "client/cli/show.h"

result_shower show_log;
