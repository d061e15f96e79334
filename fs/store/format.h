/* The file that says which format a store has. */
#pragma once

#include "fs/base/error.h"

enum {
    FORMAT_VERSION = 1
};

/* Refuses a store that this build cannot read, without touching it. Marks a new one. */
int format_check(int directory, const char *path, struct error *error);
