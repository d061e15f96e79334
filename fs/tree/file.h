/* The content of regular files and symlinks. Every change sets mtime and ctime. */
#pragma once

#include "fs/tree/inode.h"

/* Returns the count of bytes, which is short only at the end of the file. */
ssize_t file_read(const struct tree *tree, file_id id, uint64_t offset, void *out, size_t length);

/* Appends a symlink's target. */
int file_read_link(const struct tree *tree, file_id id, struct buf *out);

int file_write(struct tree *tree, file_id id, uint64_t offset, const void *bytes, size_t length);
int file_truncate(struct tree *tree, file_id id, uint64_t size);

/* `mode` is that of fallocate(). No space is reserved: new and zeroed ranges are holes. */
int file_allocate(struct tree *tree, file_id id, int mode, uint64_t offset, uint64_t length);

/* lseek() with SEEK_DATA or SEEK_HOLE. */
int file_seek(const struct tree *tree, file_id id, uint64_t offset, int whence, uint64_t *out);

struct file_range {
    const struct tree *tree; /* the tree being changed, or a stored one */
    file_id id;
    uint64_t offset;
    uint64_t length;
};

/* Makes a file share a range of another, which is cut at that file's end. No data is copied. */
int file_share(struct tree *tree, file_id id, uint64_t offset, struct file_range *source);

/* Returns 1 if two files hold the same bytes, else 0. Reads only where their extents differ. */
int file_same_content(const struct tree *a_tree, const struct inode *a, const struct tree *b_tree,
                      const struct inode *b);
