/* Which files git would ignore: those that the rules name and no index lists. */
#pragma once

#include "fs/base/table.h"
#include "fs/tree/path.h"

struct ignore {
    const struct tree *rules;    /* has the .gitignore files; with NULL, nothing is ignored */
    const struct tree *sides[2]; /* a file that one of these tracks is tracked too; may be NULL */
    struct table directories;    /* what has been read so far */
};

/* Gives 1 if a path is ignored, else 0. A directory is only if nothing below it is tracked. */
int ignore_test(struct ignore *ignore, const char *path, bool directory);
void ignore_release(struct ignore *ignore);
