/* The times and numbers that a recorded run's files were given, and giving them again. */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/volume.h"

/* All zeroes is an empty log. While it watches a volume, that volume's lock guards it. */
struct stamps {
    struct tree_witness witness;
    struct volume *volume;
    struct buf log; /* as it is stored */
    bool incomplete;

    /* For a replay. */
    struct map first; /* by key, the entry that is next, counted from 1 */
    struct buf later; /* of uint32_t: for each entry, the one with its key after it */
    int64_t lead;     /* of the real clock over the recording's */
};

void stamps_record(struct stamps *stamps, struct volume *volume);

/* `log` is filled in, and untrusted. `began` is the time of day at which it was started. */
int stamps_replay(struct stamps *stamps, struct volume *volume, int64_t began);

void stamps_stop(struct stamps *stamps);
void stamps_release(struct stamps *stamps);
