/*
 * The runs that may be writing to a volume, each with its marks of who changed what.
 *
 * - A change is noted under the volume's lock, and the marks are stored before each head. So after
 *   a crash the marks cover every change that has survived.
 * - Nothing is stored for an author that has had the volume to itself: all changes are its own.
 */
#pragma once

#include "fs/base/lock.h"
#include "fs/store/store.h"
#include "fs/tree/marks.h"

DEFINE_ARRAY(run_numbers, int64_t);

/* Who makes a change: the inode number of its run's user namespace or else its own, or one of
 * these. */
typedef uint64_t writer_id;

enum {
    WRITER_NOBODY,  /* no run */
    WRITER_UNKNOWN, /* possibly any of them */
    WRITER_STEP,    /* the daemon, for a step of the journal */
};

/* Returns the namespace of a run's processes, or WRITER_NOBODY while it has none. */
typedef writer_id author_identifier(void *context);

struct author_status {
    uint64_t parts; /* in which its marks are stored, from 0 */
    bool wrote;     /* since it was added, or since authors_set_wrote() */
    bool ended;     /* its processes are gone */
};

struct authors {
    struct mutex lock; /* taken last */
    struct author *_Atomic first;
    atomic_uint arrivals; /* how many have been adopted */
    atomic_bool exposed;  /* others than runs may use the mount */
};

void authors_init(struct authors *authors);
void authors_release(struct authors *authors);

static inline bool authors_any(const struct authors *authors)
{
    return authors->first;
}

/* The key of each part of its marks is `prefix` and the part's number in 16 hex digits. */
int authors_add(struct authors *authors, int64_t run, const char *prefix);
void authors_remove(struct authors *authors, int64_t run);

/* Takes over the one author of a list that no other thread knows. Needs the volume's lock. */
void authors_adopt(struct authors *authors, struct authors *newcomer);

/* `identify` may be called on any thread, until NULL in its place says that the run has ended. */
void authors_identify(struct authors *authors, int64_t run, author_identifier *identify,
                      void *context);

/* Appends their runs, as int64_t. */
int authors_list(struct authors *authors, struct run_numbers *out);

/* These return -ENOENT for a run that is no author. */
int authors_status(struct authors *authors, int64_t run, struct author_status *out);
int authors_copy_marks(struct authors *authors, int64_t run, struct marks *out);

void authors_set_wrote(struct authors *authors, int64_t run, bool wrote);

/* From here on each one's marks are stored, as if it had had company. */
void authors_store_always(struct authors *authors);
int authors_store(struct authors *authors, struct store *store);

DEFINE_ARRAY(writer_ids, writer_id);

/* Appends the namespaces of those whose processes have started. */
int authors_list_writers(struct authors *authors, struct writer_ids *out);

/* Returns the one writer that there can be, or else WRITER_UNKNOWN. */
writer_id authors_sole_writer(struct authors *authors);

/* What one operation has done. Whatever is 0 or NULL was not done. */
struct write_effects {
    file_id changed;
    const struct entry *removed, *added;
    const struct entry *moved; /* the entry that the file of `added` had before */
};

void authors_note(struct authors *authors, writer_id writer, struct write_effects effects);
