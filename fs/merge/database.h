/* Databases whose files mean something only together. A mix of two sides' would be corrupt. */
#pragma once

#include "fs/merge/content.h"

/* The files of a SQLite database are named by these endings, of which the first is empty. */
enum sqlite_part {
    SQLITE_MAIN,
    SQLITE_WAL,
    SQLITE_JOURNAL,
    SQLITE_SHM,
    SQLITE_PARTS
};

extern const char *const sqlite_endings[SQLITE_PARTS];

/* Gives the length of the main file's path if `path` is a part of one in either tree, or else 0. */
ssize_t sqlite_main_path(const struct tree *one, const struct tree *other, const char *path);

/* Gives 1 if SQLite would take this part into account. It leaves spent journals about. */
int sqlite_part_counts(const struct tree *tree, enum sqlite_part part, const struct inode *inode);

/* Gives 1 if a directory is that of PostgreSQL, MySQL, MongoDB, LevelDB or RocksDB. */
int is_data_directory(const struct tree *tree, const char *path);
