/* The pages of a file that a library maps count as this process's memory. This gives them back. */
#pragma once

#include <stddef.h>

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
