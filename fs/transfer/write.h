/* Changing files in a directory of the user's, who may be changing them too. */
#pragma once

#include "fs/base/map.h"
#include "fs/transfer/transfer.h"

/* At most one side is a directory, and then the other is no file: an inode whose mode is 0. */
struct host_change {
    const char *path;
    struct inode_summary old, new;
    size_t staged_in; /* the length of the path of the directory that holds the staged file */
};

struct host_write {
    int root;
    const struct tree *old, *new; /* what the directory is expected to hold, and what it should */
    ARRAY(struct host_change) changes; /* in the order in which they are to be made */
    struct progress *progress;

    /*
     * Files get their times, whole modes, attributes and hard links too, and a directory's mode
     * does not stand in the way. `retouched` must list each directory that has a change.
     */
    bool exact;
    struct strings retouched; /* paths that get their attributes at the end */

    struct map first_names; /* by file_id: one more than the index of its first change */
    struct ints displaced;  /* descriptors of old files that have lost their names */
    uint64_t token;
    size_t staged, done; /* counts of changes */
    const char *culprit; /* after a failure */
};

#define AUTO_HOST_WRITE AUTO(host_write_release)

/* These return -ESTALE if a file is not as expected. Staging changes none of the user's files. */
int host_write_stage(struct host_write *write);
int host_write_commit(struct host_write *write);

/* Removes what is still staged. */
void host_write_release(struct host_write *write);

/* Removes those of the staged files that were left behind before a time of clock_wall(). */
void host_write_sweep(int root, const struct strings *paths, int64_t before);
