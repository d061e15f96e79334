/* Finding what has changed in a directory of the host since it was imported. */
#pragma once

#include "fs/transfer/transfer.h"

/* A file with several names, and its copy in the tree. */
struct linked_file {
    dev_t device;
    ino_t inode;
    struct timespec ctime;
    struct inode_summary copy;
};

/* Paths relative to the directory. */
struct findings {
    struct strings stale;        /* added, removed or changed; a directory before what it holds */
    struct strings retouched;    /* directories whose own time or mode has changed */
    struct strings repositories; /* each .git */
    struct strings leftovers;    /* staged files */
    struct strings unsettled;    /* what could not be read, and files with several names */
    ARRAY(struct linked_file) linked; /* those of the latter that are not stale */
    uint64_t unreadable;              /* directories */
};

/* Looks at the suspects, or with NULL at everything. */
int survey_directory(int root, const struct import *import, const struct suspects *suspects,
                     struct findings *out);
void findings_release(struct findings *findings);

/*
 * Whether an import leaves out a path, which is absolute; `relative` is its part below the source.
 */
bool import_leaves_out(const struct import *import, const char *path, const char *relative,
                       bool directory);
