/*
 * A file with names in several areas. Each area must be whole by itself, since a merge or a push
 * takes the project alone. So each has an inode of the file: these are twins.
 *
 * - Twins have one number, and inodes that differ in nothing but the count of names in their areas.
 *   That is all that joins them: where an area is dropped or replaced, the rest stay right.
 * - They share their data, and a change to one is made to all, in one transaction.
 * - A directory has twins only while it is being moved.
 */
#pragma once

#include "fs/tree/birth.h"
#include "fs/tree/inode.h"
#include "fs/tree/items.h"

struct twins {
    struct birth birth;
    unsigned count;
    struct inode others[AREA_COUNT - 1];
};

#define TWINS_EACH(twin, twins)                                                               \
    for (const struct inode *twin = (twins)->others; twin < (twins)->others + (twins)->count; \
         twin++)

/* After a failure, `out` has those that were found. */
int twins_find(const struct tree *tree, file_id id, struct twins *out);

/* The count of a file's names in all areas. */
uint32_t twins_links(const struct twins *twins, const struct inode *inode);

/* Returns 1 if a file that is no directory has more than one name, in any areas, else 0. */
int has_other_names(const struct tree *tree, const struct inode *inode);

/* Returns 1 if two ids are equal or those of twins, else 0. */
int is_one_file(const struct tree *tree, file_id a, file_id b);

/* inode_put(), after a change to these items of the inode too. */
int twins_put(struct tree *tree, const struct inode *inode, struct item_span changed);

/*
 * Gives the file's inode in an area. One that has to be made has no names yet, and needs one before
 * the caller's transaction ends. Returns -EXDEV if another file has the number there.
 */
int twin_obtain(struct tree *tree, const struct inode *inode, enum area area, struct inode *out);

/* Deletes an inode that has lost its names to a twin. */
int twin_drop(struct tree *tree, const struct inode *inode);
