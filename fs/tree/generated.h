/*
 * Files that snapfs puts into a workspace because a run needs them, such as mount points. They are
 * stored like any other, so that a replay finds them, but they are nobody's change.
 *
 * Such a file is known by its mtime. The seconds give its kind, and the nanoseconds are a hash of
 * its path, mode and content. So once a program writes, touches, moves or copies it, or changes its
 * mode, the result is that program's own file.
 */
#pragma once

#include "fs/tree/path.h"

/* These times are in 2000, as zip cannot store one before 1980. */
enum generated_kind {
    GENERATED_CARRIED = 946684807, /* it is kept in step with a file of the host */
    GENERATED_ONCE,
    GENERATED_SUFFIX, /* only its end is snapfs's, and the hash is of the content before that */
};

struct generated_file {
    enum generated_kind kind;
    struct tree_path where;
    mode_t mode;
    const char *content; /* a symlink's target, or "" for a directory */
};

struct timespec generated_mark(const struct generated_file *file);

/* Creates the file, which must not exist, and the directories above it. */
int generated_create(struct tree *tree, const struct generated_file *file);

/* Adds text to the end of a regular file, which is created if it is missing. */
int generated_append(struct tree *tree, struct tree_path where, const char *text);

/* Returns 1 if the file is as snapfs made it. A directory must hold nothing but such files. */
int is_generated(const struct tree *tree, struct tree_path where, const struct inode *inode);

/* Returns 1 if `inode` is what generated_append() made of `original`, which is in `tree`. */
int generated_is_appended_to(const struct tree *tree, struct tree_path where,
                             const struct inode *original, const struct inode *inode);
