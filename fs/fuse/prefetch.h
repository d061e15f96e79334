/*
 * Filling the kernel's caches ahead of a program that reads many files of a cold mount. Each of its
 * reads would otherwise wait for a request of its own.
 *
 * Two orders can be foreseen: that of a walk over the directories, as in `grep -r`, and that in
 * which a relative has read the same files (read_history.h). When a few reads in a row fit one, a
 * thread opens the files that come next, and has the kernel read them ahead. So all that it caches
 * came through ordinary requests. The thread stops after a window of files. The next window is
 * twice as long, and starts only if the program reads on, which bounds what is fetched in vain.
 */
#pragma once

#include "fs/base/lock.h"
#include "fs/tree/entry.h"

#include <stdatomic.h>
#include <sys/types.h>

struct mount;

/* It starts as all zeroes. While `is_walking`, the thread has the course to itself. */
struct prefetch {
    struct mutex lock;
    atomic_bool is_paused, is_walking;
    _Atomic pid_t walker; /* the thread's id, or 0 */
    pthread_t thread;
    bool has_thread; /* which has yet to be joined */
    struct course {
        struct entry entry; /* the latest file in the order of a walk, unless its id is 0 */
        uint64_t position;  /* the same in the history, or 0 */
        unsigned in_walk, in_history; /* how many reads in a row have fitted each */
        unsigned window;
        file_id left_behind; /* the directory that the program was in, and reads for itself */
    } course;
};

/* Call it with no lock held, once a thread has been given the start of a file. */
void prefetch_note_read(struct mount *mount, pid_t reader, const struct tree *tree, file_id id);

/* After this the thread holds nothing on the mount. Call it on no request's thread. */
void prefetch_pause(struct mount *mount);
void prefetch_resume(struct mount *mount);
