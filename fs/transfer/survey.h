/* Finding what has changed in a directory of the host since it was imported. */
#pragma once

#include "fs/transfer/transfer.h"

/* Paths relative to the directory. */
struct findings {
    struct strings stale;        /* added, removed or changed; a directory before what it holds */
    struct strings repositories; /* each .git */
    struct strings leftovers;    /* staged files */
    uint64_t unreadable;         /* directories */
};

int survey_directory(int root, const struct import *import, struct findings *out);
void findings_release(struct findings *findings);

/*
 * Whether an import leaves out a path, which is absolute; `relative` is its part below the source.
 */
bool import_leaves_out(const struct import *import, const char *path, const char *relative,
                       bool directory);
