/*
 * Files by path. A path here is relative to the root of an area, and normal: its components are
 * valid names, joined by single slashes. "" is the root.
 */
#pragma once

#include "fs/tree/names.h"

struct tree_path {
    enum area area;
    const char *path;
};

/* Drops "." and empty components and resolves "..". Returns -EXDEV for a path that climbs out. */
int path_normalise(const char *path, struct buf *out);

/* Adds a component. */
int path_join(struct buf *path, const char *name);

/* Splits a path that is not "" into its directory, appended to `parent`, and its last name. */
int path_split(const char *path, struct buf *parent, const char **name);

/* Follows no symlink: one in the middle of the path returns -ENOTDIR. */
int path_lookup(const struct tree *tree, struct tree_path where, struct inode *out);

/*
 * Appends the path that remains once every symlink is followed; its end need not exist. A link
 * that is absolute or leaves the area returns -EXDEV.
 */
int path_follow(const struct tree *tree, struct tree_path where, struct buf *out);

/* The inode that path_follow() leads to. */
int path_lookup_following(const struct tree *tree, struct tree_path where, struct inode *out);

/* Appends one path of a file. Returns -ENOENT for an orphan. */
int path_of(const struct tree *tree, file_id id, struct buf *out);

/* Appends the path of one name of a file. */
int path_of_entry(const struct tree *tree, const struct entry *entry, struct buf *out);

/* mkdir -p. */
int path_make_directories(struct tree *tree, struct tree_path where, struct inode *out);

/* Makes an empty file of the usual mode, and the directories above it. It must not exist. */
int path_make_file(struct tree *tree, struct tree_path where, struct inode *out);

/* rm -r. */
int path_remove_all(struct tree *tree, struct place place);

/* A key for a `struct map`. The second is of the first `length` bytes. */
uint64_t path_hash(const char *path);
uint64_t path_hash_prefix(const char *path, size_t length);
