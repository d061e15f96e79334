/* The times and numbers that a recorded run's files were given, and giving them again. */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/volume.h"

/* All zeroes is an empty log. While it watches a volume, that volume's lock guards it. */
struct inode_log {
    struct tree_hook hook;
    struct volume *volume;
    struct buf log;          /* as it is stored */
    _Atomic bool incomplete; /* it is read without the lock */

    /* For a replay. */
    struct map first;      /* by key, the entry that is next, counted from 1 */
    ARRAY(uint32_t) later; /* for each entry, the one with its key after it */
    int64_t lead;          /* of the real clock over the recording's */
};

void inode_log_record(struct inode_log *inode_log, struct volume *volume);

/* `log` is filled in, and untrusted. `began` is the time of day at which it was started. */
int inode_log_replay(struct inode_log *inode_log, struct volume *volume, int64_t began);

void inode_log_stop(struct inode_log *inode_log);
void inode_log_release(struct inode_log *inode_log);
