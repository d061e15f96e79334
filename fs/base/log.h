#pragma once

#include "fs/base/error.h"

/* Writes one line, with the time, to standard error: the daemon's log. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
