/* Making, removing and renaming names with no mount. Each is a step, which `undo` takes back. */
#pragma once

#include "snapd/catalog/catalog.h"
#include "snapd/core/daemon.h"

struct name_change {
    enum {
        CHANGE_MAKE_DIRECTORY, /* and those above it; it may be there already */
        CHANGE_REMOVE,         /* with all that it holds */
        CHANGE_RENAME,         /* over a file, but over no directory */
    } kind;
    const char *workspace, *path;
    const char *to;      /* for a rename */
    const char *message; /* or NULL */
};

/* Gives the snapshot of the step. */
int files_change_name(const struct caller *caller, const struct name_change *change,
                      struct id *out);
