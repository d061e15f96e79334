/* Reading the numbers in the kernel's reports, such as the files of /proc. */
#pragma once

#include "fs/base/buf.h"

#include <stdint.h>
#include <sys/types.h>

/* The number after the first `label` in a text, or 0 if there is none. */
uint64_t number_after(const struct buf *text, const char *label);
uint64_t octal_number_after(const struct buf *text, const char *label);
uint64_t hex_number_after(const struct buf *text, const char *label);

/* The process that a line of /proc/PID/status names, such as "PPid"; or 0. */
pid_t proc_status_pid(pid_t pid, const char *name);
