/* Finding the run that made a request, by the user namespace of its process. */
#pragma once

#include "fs/base/lock.h"
#include "fs/tree/authors.h"

#include <sys/types.h>

enum {
    WRITERS_REMEMBERED = 64,
    MAPPERS_MAX = 4,
    OPENERS_MAX = 16,
};

/* The runs that may have written to a file through a mapping. */
struct mappers {
    writer_id writers[MAPPERS_MAX];
    unsigned count;
};

/* The processes that had any file of a mount open for reading and writing, or none if too many. */
struct openers {
    pid_t processes[OPENERS_MAX];
    unsigned count;
    int64_t until;     /* until then, checking these replaces a search of all processes */
    unsigned arrivals; /* as for a known file */
};

/* A mount's cache of recent answers. It starts as all zeroes. */
struct writers {
    struct mutex lock; /* taken last */
    struct known_thread {
        pid_t id;
        writer_id writer;
        int64_t since;
    } threads[WRITERS_REMEMBERED];
    struct known_file {
        file_id id;
        pid_t sized_by; /* the thread that last set its size, as one does before mapping it */
        writer_id sizer;
        struct mappers mappers;
        int64_t until;     /* of the mappers if there are any, or else of the sizing */
        unsigned arrivals; /* the authors' count at that time: a new run invalidates the entry */
    } files[WRITERS_REMEMBERED];
    struct openers openers;
};

/* procfs.c */

/* Returns WRITER_NOBODY for a thread that is gone, or is not ours to look at. */
writer_id procfs_writer(struct authors *authors, pid_t thread);

/* The same, or WRITER_UNKNOWN, for a thread that may hold a lock of /proc while it waits for us. */
writer_id procfs_writer_timed(struct authors *authors, pid_t thread);

/*
 * Finds who has a file open for writing, or else mapped. `likely`, unless 0, is asked first, and
 * then the `openers`. A search of all processes replaces those, and sets their `until` to 0.
 */
struct mappers procfs_mappers(struct authors *authors, const struct mount *mount, ino_t inode,
                              pid_t likely, struct openers *openers);
