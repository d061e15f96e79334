/*
 * Two costs of a file that a library maps and trusts: its pages count as ours, and rot can crash.
 */
#pragma once

#include "fs/base/cleanup.h"

struct mapping {
    void *start;
    size_t length;
};

/* The mapping that holds `address`, or an empty one if /proc does not tell. */
struct mapping mapping_around(const void *address);

/* Lets go of a shared mapping's pages, which stay in the page cache. */
void mapping_let_go(struct mapping mapping);

/* The same, if the process has too many. */
void mapping_trim(struct mapping mapping);

struct suspect {
    const char *path, *aside;
};

const struct suspect *mapping_suspect(const struct suspect *file);
void mapping_acquit(const struct suspect **outer);

/* If this thread crashes within the scope, the file is first renamed, and cannot do that again. */
#define SUSPECT(file)    \
    AUTO(mapping_acquit) \
    __attribute__((unused)) const struct suspect *PASTE(outer_, __LINE__) = mapping_suspect(file)
