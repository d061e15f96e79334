/* What a sandbox sees of the host: its namespaces, mounts and generated files. */
#pragma once

#include "snapd/sandbox/sandbox.h"

enum {
    GENERATED_FILES = 3
};

/* Adds bubblewrap's options to a list of strings, and fills in the files from FD_FIRST_FILE on. */
int view_describe(const struct sandbox_spec *spec, struct buf *options, struct buf *files);
