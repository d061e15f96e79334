/* The system calls that a run may not make. */
#pragma once

#include "fs/base/buf.h"

/* Returns the seccomp program, which is built once and then stays. */
int filter_program(bool as_root, const struct buf **out);
