/* The POSIX operations on names, with their link counts, times and errors. */
#pragma once

#include "fs/tree/crossing.h"

struct place {
    file_id directory;
    const char *name;
};

struct new_file {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint64_t device;
    const char *target; /* of a symlink, or a file's first text */
    bool inherits;      /* its directory's default ACL limits `mode`, or else `umask` does */
    mode_t umask;
};

/*
 * A file that loses its last name may still be open. Where the caller passes one of these, such a
 * file moves to limbo, until the caller purges it; with NULL it is deleted at once. One that
 * only loses its last name in one area goes on as a twin.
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

/* O_TMPFILE: makes a file in limbo, and gives the st_ino that it is to keep once it has a name. */
int name_create_unnamed(struct tree *tree, file_id directory, const struct new_file *file,
                        struct inode *out, ino_t *serial);

/* Gives such a file its first name, and with that a new id. */
int name_link_unnamed(struct tree *tree, struct place place, file_id id, ino_t serial,
                      struct inode *out);

/* unlink(), or rmdir() if `directory`. */
int name_remove(struct tree *tree, struct place place, bool directory, struct orphan *orphan);

/* What a rename did to ids. Free `crossed`, which means nothing after a failure. */
struct renaming {
    struct orphan orphan;
    struct crossings crossed;
};

/* `flags` are those of renameat2(): RENAME_NOREPLACE or RENAME_EXCHANGE. `out` may be NULL. */
int name_rename(struct tree *tree, struct place from, struct place to, unsigned flags,
                struct renaming *out);
