/* A task's address space, as /proc describes it. */
#pragma once

#include "snapd/init/tracer/exact/exact.h"

struct mapping {
    uint64_t start, end, offset;
    const char *private_file; /* the path, if it is a private mapping of a file */
    bool readable, writable, executable;
    bool reserved; /* anonymous, and with no rights */
    bool is_first_stack;
};

struct mappings {
    ARRAY(struct mapping) list;
    struct buf text;
};

void mappings_free(struct mappings *mappings);

static inline bool mapping_holds(const struct mapping *mapping, uint64_t address)
{
    return address >= mapping->start && address < mapping->end;
}

/* Replaces the contents of `out`. */
int mappings_read(const struct task *task, struct mappings *out);

/* Returns the mapping that holds an address, or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Returns a descriptor for mappings_in_use(), or -1. */
int mappings_open_pages(const struct task *task);

/* Says for each of `count` pages, up to PAGES_ASKED_AT_ONCE, whether it has been touched. */
bool mappings_in_use(int pages, uint64_t address, size_t count, bool *out);

enum {
    PAGES_ASKED_AT_ONCE = 4096
};
