/* The files that other processes have open or mapped, as far as /proc shows them to this user. */
#pragma once

#include "fs/base/buf.h"
#include "fs/base/lock.h"
#include "fs/base/table.h"

/* What was seen of each process. All zeroes is an empty one. */
struct held_memo {
    struct mutex lock;
    struct table processes; /* lock; by pid */
};

void held_memo_release(struct held_memo *memo);

/*
 * Appends the relative paths of those below a directory that are regular files there. With a memo,
 * the list is only sure to have those that may have been written through a mapping.
 */
int held_files_list(struct held_memo *memo, const char *directory, struct strings *out);
