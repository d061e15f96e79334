/*
 * Disk space set aside in a file, so that on a full disk there is room to record a removal and to
 * collect. It is small while the disk has plenty. Thread-safe.
 */
#pragma once

#include "fs/base/lock.h"
#include "fs/store/object.h"

#include <errno.h>
#include <stdatomic.h>

struct reserve {
    int fd;
    uint64_t full_size; /* enough to rewrite a pack that is half garbage */
    struct mutex lock;
    uint64_t size; /* lock; what the file holds, or held before it was spent */
    atomic_bool spent;
    atomic_uint borrowers; /* while there are any, each claim is urgent */
};

/* Also chooses the size of packs, which is smaller on a small filesystem. */
int reserve_open(struct reserve *reserve, int directory, size_t *pack_target);

/* Grows, shrinks or refills the file to suit the space that is free. */
void reserve_tend(struct reserve *reserve);

/* If `result` says that the disk is full, frees the reserve. Gives whether to try again. */
bool reserve_spend(struct reserve *reserve, int result);

/* How many quarters of a spent reserve a new object may use. */
enum claim {
    CLAIM_NONE = 0,
    CLAIM_FRUGAL = 2,
    CLAIM_URGENT = 3,
};

/* Returns -ENOSPC if it may not be written. */
int reserve_admit(struct reserve *reserve, enum claim claim);

static inline bool is_for_lack_of_space(int result)
{
    return result == -ENOSPC || result == -EDQUOT;
}
