#pragma once

#include "fs/base/buf.h"

/*
 * Asks the caller's git which ref HEAD names in the origin. Gives 1 after appending it, or nothing
 * if HEAD is detached; or 0 if git cannot tell.
 */
int git_head_ref(char *const *caller, const char *origin, struct buf *out);
