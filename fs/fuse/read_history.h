/*
 * The files that were lately read through any mount of this process, in the order of their first
 * reads. A file has one id and one generation in all forks, so this tells what a fork will read.
 * It is only a hint, and forgets the oldest. Thread-safe.
 */
#pragma once

#include "fs/tree/inode.h"

/* Returns the file's position, or 0 if it was not there and has been added. */
uint64_t read_history_note(const struct inode *file);

/* Moves `position` on to the next file that the tree has too. Returns false if there is none. */
bool read_history_next(const struct tree *tree, uint64_t *position, file_id *out);
