/* When and where a file was made. */
#pragma once

#include "fs/tree/tree.h"

struct birth {
    int64_t time;   /* nanoseconds since 1970, or 0 if that is not known */
    enum area area; /* in which the file was made */
    bool crossed;   /* it has been linked or moved to another area, so it may have twins */
};

/* A file with no record gets the time 0 and its own area. */
int birth_get(const struct tree *tree, file_id id, struct birth *out);
int birth_put(struct tree *tree, file_id id, struct birth birth);

/* For a new file. */
int birth_note(struct tree *tree, file_id id, struct timespec time);

/* What stat() shows as st_ino: the id that a file was made with, in whichever area it is now. */
static inline ino_t birth_serial(const struct birth *birth, file_id id)
{
    return file_id_of(birth->area, number_of(id));
}

/* The same. If the record cannot be read, this is the id. */
ino_t serial_of(const struct tree *tree, file_id id);
