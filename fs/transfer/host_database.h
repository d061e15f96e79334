/* The databases in a directory of the host. Paths are relative to that directory. */
#pragma once

#include "fs/database/classify.h"

/* Returns 1 if the directory is that of a database. */
int host_database_of_directory(int directory, struct database *out);

/* Returns 1 if a name in it belongs to a database that is known by its first file. */
int host_database_of_file(int directory, const char *name, struct database *out);

/* Returns 1 if a path below it belongs to any database. The memo may be NULL. */
int host_database_classify(int directory, const char *path, struct database_memo *memo,
                           struct database *out);

/*
 * Takes the locks that a reader of a database would hold, if they can be had within a moment. Each
 * has its own descriptor in `locks`, so closing another one of the same file does not drop it.
 */
int reader_locks_take(struct ints *locks, int directory, const struct database *database);
void reader_locks_release(struct ints *locks);
