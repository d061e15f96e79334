/* Listing a directory of a workspace or a snapshot, with no mount. */
#pragma once

#include "snapd/core/daemon.h"

/*
 * Describes what lies up to `depth` levels below a directory, in the order of the names. A file,
 * or any path at depth 0, is described by itself. Only the symlinks in `path` are followed.
 * .git is not entered, nor with `skip_ignored` a directory that git would ignore.
 */
int browse(const struct caller *caller, const char *ref, const char *path, json_int_t depth,
           bool skip_ignored, json_t **out);
