/* What landing needs of the user's git configuration. */
#pragma once

#include "fs/base/buf.h"

/*
 * Appends the absolute path of the global ignore file that is in effect in `origin`, which need not
 * exist; or nothing, if git would read none. Without an environment it is the daemon's user's.
 * `origin` may be NULL.
 */
int git_config_excludes_file(char *const *caller_environment, const char *origin, struct buf *out);
