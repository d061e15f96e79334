/* What git tracks in a project, by the indexes of its repositories. */
#pragma once

#include "fs/base/map.h"
#include "fs/tree/path.h"

/* Start with the tree alone. */
struct tracked {
    const struct tree *tree;
    struct map read;    /* by the hash of a directory: its index, if it has one, is in `objects` */
    struct map objects; /* by the hash of a path: the start of its object's name */
};

void tracked_release(struct tracked *tracked);

/* Returns 1 if an index has the path; with `content`, only if it has that text there. */
int tracked_has(struct tracked *tracked, const char *path, const struct buf *content);
