/* Listing a directory of a workspace or a snapshot, with no mount. */
#pragma once

#include "snapd/history/history.h"

/*
 * Describes what lies up to `depth` levels below a directory, in the order of the names. A file,
 * or any path at depth 0, is described by itself. Only the symlinks in `path` are followed.
 */
int browse(const struct caller *caller, const char *ref, const char *path, json_int_t depth,
           json_t **out);
