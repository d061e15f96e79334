/* Moving a file, or a directory with all below it, to another area. Numbers stay as they are. */
#pragma once

#include "fs/tree/entry.h"

/* An entry as it was, and the area that it went to. */
struct crossing {
    struct entry entry;
    enum area to;
};

DEFINE_ARRAY(crossings, struct crossing);

/*
 * For an entry that has been deleted in the caller's transaction. Its inode in `area` then counts
 * the name that the caller is to give it. Appends that entry, and those below it.
 */
int crossing_move(struct tree *tree, const struct entry *entry, enum area area,
                  struct crossings *moved);
