/* The /etc of runs: a copy, in the store, of what any user may read in the host's. Thread-safe. */
#pragma once

#include "fs/base/buf.h"

/* Brings the copy up to date. The other calls come after this one. */
int etc_copy_update(const char *store, struct error *error);

/* Appends the path of the copy. */
int etc_copy_path(struct buf *out);

/*
 * Prepares for a mount at `path`, which is below /etc. Makes the first part of the path that the
 * copy lacks, as an empty file or directory, and returns the length of the path up to its end.
 */
int etc_copy_make_point(const char *path, bool directory);

/* Whether the copy has something of the host's at a path. */
bool etc_copy_has(const char *path);

/* Whether the copy leaves out a file or directory that --ro could show, and any user can list. */
bool etc_copy_withholds(const char *path);
