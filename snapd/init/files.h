/*
 * snapfs-files: what a client needs done to files as a run sees them, with that run's user and
 * mounts, whatever programs an image has. Its arguments are an operation of files.c, and a path.
 *
 * It prints records: NAME=VALUE fields, each with a NUL, and then one more NUL.
 */
#pragma once

#include "fs/base/buf.h"

#define FILES_PROGRAM "snapfs-files"

/* `arguments` follow the program's name. Returns the exit status. */
int files_main(char **arguments);

int record_add(struct buf *record, const char *name, const char *format, ...) PRINTF_LIKE(3);

/* Adds the fields that describe a file. A symlink is not followed. */
int record_describe(struct buf *record, const char *path);

/* Ends the record, prints it, and empties it. */
int record_print(struct buf *record);

/* Prints a record that only describes a file. */
int record_print_file(const char *path);

/* Prints a file's record, and then its content. */
int content_print(const char *path);

/* `attributes` is empty, or a prefix and the NAME=VALUE settings that replace those with it. */
int content_replace(const char *path, char **attributes);

/* These two print until they fail, and once. */
int files_watch(const char *path, bool recursive);
int files_usage(const char *path);
