/* Finding, comparing and reading whole files. */
#pragma once

#include "fs/base/utf8.h"
#include "fs/tree/path.h"

/* Of a file that is merged or counted by line. A larger one is treated as binary. */
#define TEXT_LIMIT (64 * MIB)

/* In this directory, an inode whose mode is 0 stands for no file. */
extern const struct inode no_file;

/* Takes an inode, or the summary of one. */
#define is_present(file) ((file)->mode != 0)

/* What diff, merge and apply carry. Sockets, pipes and devices are left where they are. */
static inline bool is_content(const struct inode *inode)
{
    return S_ISREG(inode->mode) || S_ISLNK(inode->mode);
}

/* The part of a mode that is carried. */
static inline mode_t plain_mode(const struct inode *inode)
{
    return inode->mode & (S_IFMT | ACCESSPERMS);
}

/* Whatever is at a path of the project, or no file. */
int content_find(const struct tree *tree, const char *path, struct inode *out);

/* Appends a file's bytes or a symlink's target, or nothing for no file. */
int content_read(const struct tree *tree, const struct inode *inode, struct buf *out);

/* Returns 1 with the bytes of the regular file `directory`/`name`, or 0 if none fits TEXT_LIMIT. */
int content_read_at(const struct tree *tree, const char *directory, const char *name,
                    struct buf *out);

/* Returns 1 if both are no file, or have the same type and bytes. */
int content_equal(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                  const struct inode *b);

/* The same, and with the same permissions. */
int content_alike(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                  const struct inode *b);

/* By git's rule: a NUL near the start. So UTF-16 is binary, and is never taken apart. */
bool content_is_binary(const struct buf *bytes);
