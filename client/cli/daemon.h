/* snapfs daemon start|stop|status */
#pragma once

#include "client/cli/show.h"

performer request_daemon;
result_shower show_daemon;
