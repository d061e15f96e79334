/* Changing single files of a project by path, within a graft. No symlink is followed. */
#pragma once

#include "fs/merge/content.h"
#include "fs/merge/graft.h"
#include "fs/text/text.h"
#include "fs/tree/file.h"

/*
 * Gives the length of the part of a path that keeps a file from being put there, or 0. That is
 * something above it that is no directory, or a directory in its place that holds a file.
 */
ssize_t edit_obstacle(const struct tree *tree, const char *path);

/* Makes a directory and those above it, with the modes that they have in the graft's source. */
int edit_make_directory(struct graft *graft, const char *path);

static inline struct file_range whole_file(const struct tree *tree, const struct inode *inode)
{
    return (struct file_range){tree, inode->id, 0, inode->size};
}

/* Gives a path that has no obstacle the bytes of `content`, which is in any stored tree. */
int edit_share(struct graft *graft, const char *path, mode_t mode, struct file_range content);
int edit_write(struct graft *graft, const char *path, mode_t mode, const struct buf *bytes);

/* The same for content of any size, which is stored as it comes. Only within volume_edit(). */
int edit_write_text(struct graft *graft, const char *path, mode_t mode, struct text *text);

int edit_remove(struct graft *graft, const char *path);

/* Removes a directory if it is empty. Returns 1 if it did. */
int edit_prune(struct graft *graft, const char *path);
