/* The POSIX operations on names, with their link counts, times and errors. */
#pragma once

#include "fs/tree/entry.h"

struct place {
    file_id directory;
    const char *name;
};

struct new_file {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t device;
    const char *target; /* of a symlink */
};

/*
 * A file that loses its last name may still be open. Where the caller passes one of these, such a
 * file moves to limbo, until the caller purges it; with NULL it is deleted at once.
 */
struct orphan {
    file_id was; /* stays 0 if no file lost its last name */
    file_id now;
};

/* A file of the store's own user. */
struct new_file own_file(const struct tree *tree, mode_t mode);

int name_create(struct tree *tree, struct place place, const struct new_file *file,
                struct inode *out);
int name_link(struct tree *tree, struct place place, file_id id, struct inode *out);

/* unlink(), or rmdir() if `directory`. */
int name_remove(struct tree *tree, struct place place, bool directory, struct orphan *orphan);

/* `flags` are those of renameat2(): RENAME_NOREPLACE or RENAME_EXCHANGE. */
int name_rename(struct tree *tree, struct place from, struct place to, unsigned flags,
                struct orphan *orphan);
