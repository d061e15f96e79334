/* Finding the lines of a ref's files that match a regular expression. */
#pragma once

#include "fs/transfer/transfer.h"
#include "snapd/core/daemon.h"

struct search_request {
    const char *ref, *path, *pattern;
    const char *glob; /* only the files that it matches; may be NULL */
    bool literal, ignore_case;
    bool all; /* ignored files too */
    struct progress *progress;
};

/* Gives {"matches", "truncated", "too_large"}. No symlink below `path` is followed. */
int search_files(const struct caller *caller, const struct search_request *request, json_t **out);
