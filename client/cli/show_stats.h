/* snapfs stats, as tables or in Prometheus's text format. */
#pragma once

#include "client/cli/show.h"

performer request_stats;
result_shower show_stats;
