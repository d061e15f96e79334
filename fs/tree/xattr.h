/* Extended attributes. A missing one returns -ENODATA. */
#pragma once

#include "fs/tree/inode.h"

/* Appends the value. */
int xattr_get(const struct tree *tree, file_id id, const char *name, struct buf *out);

/* Appends the names, each with its NUL. */
int xattr_list(const struct tree *tree, file_id id, struct buf *out);

/*
 * `flags` are those of setxattr(). Returns -ENOSPC once listxattr() could not hold all the names.
 */
int xattr_set(struct tree *tree, file_id id, const char *name, const void *value, size_t length,
              int flags);
int xattr_remove(struct tree *tree, file_id id, const char *name);

/* For a file that is being made, in the caller's transaction. Its inode is not touched. */
int xattr_add(struct tree *tree, file_id id, const char *name, const struct buf *value);

/* Returns 1 if two files have the same attributes, else 0. */
int xattr_same(const struct tree *a_tree, file_id a, const struct tree *b_tree, file_id b);

/* Gives a file exactly the attributes of another. */
int xattr_copy(struct tree *tree, file_id id, const struct tree *from, file_id source);
