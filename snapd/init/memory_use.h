/* Measures what a cgroup could not reclaim: anonymous pages, swap and shared memory. */
#pragma once

#include "fs/base/map.h"

#include <sys/types.h>

/* All zeroes is no use. */
struct memory_use {
    uint64_t private, mapped; /* the latter is shared memory */
    uint64_t written;         /* the size of the files in memory that are open for writing */
    struct map files;         /* those, by device and inode */
};

void memory_use_release(struct memory_use *use);

/* Adds the kernel's counters. That is cheap, but counts a page for each process that shares it. */
void memory_use_add_roughly(struct memory_use *use, pid_t pid);

/* Walks the process's page tables and descriptors, to count each page once. */
void memory_use_add_exactly(struct memory_use *use, pid_t pid);
