/* The instructions of a program or library that the recorder takes an interest in. */
#pragma once

#include "fs/base/array.h"

#include <stdbool.h>
#include <stdint.h>

enum site_purpose {
    SITES_RANDOM, /* rdrand and rdseed */
    SITES_SWITCH, /* atomic operations, and a `jbe` at the start of Go's operations on channels */
};

struct code_site {
    uint64_t offset; /* in the file */
    uint8_t code[6]; /* its first bytes */
    uint8_t length;
    unsigned hits;
};

struct code_sites {
    ARRAY(struct code_site) list; /* in order */
    bool lacks_plumbing;          /* that of its runtime has been left out, as only Go's can be */
    bool checks_itself;           /* the code is hashed at run time, so it must not be changed */
};

/* Returns NULL if there are none. Each file is searched once, and its sites are never freed. */
struct code_sites *code_sites_of(const char *path, enum site_purpose purpose);

struct code_site *code_sites_find(const struct code_sites *sites, uint64_t offset);
