/* Giving files of the host the modes, times and attributes that they have in a tree. */
#pragma once

#include "fs/transfer/transfer.h"

/* For a regular file or a directory, and for anything else. */
int retouch_file(int fd, const struct tree *tree, file_id id);
int retouch_name(int directory, const char *name, const struct tree *tree, file_id id);

/*
 * Sorts the paths, and retouches the directories among them. A file gets only its time, and only if
 * it is still as in `old`. What is gone, or is another user's, is passed over.
 */
int retouch_paths(int root, const struct tree *old, const struct tree *new, struct strings *paths,
                  const char **culprit);

/*
 * Lets the owner read a path and the directories on the way to it, where those are ours, and the
 * owner may do so in the tree. Returns 1 if that changed a mode.
 */
int retouch_make_readable(int root, const struct tree *tree, const char *path);

/* Gives back their modes to those directories among the paths that their owner could not write. */
void retouch_close_again(int root, const struct tree *old, const struct strings *paths);
