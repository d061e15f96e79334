/* The file that says which format a store has. */
#pragma once

#include "fs/base/error.h"

enum {
    FORMAT_VERSION = 1
};

/* Marks an empty directory as a store. Refuses, untouched, any that this build cannot read. */
int format_check(int directory, const char *path, struct error *error);
