/* What is known of each database engine's files. Nothing else in the program names an engine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes of a member that a reader of the database holds a shared lock on. */
struct reader_lock {
    const char *ending;
    uint64_t start, length;
};

/*
 * A database is either a directory, known by its `mark`, or a file and those that have its name
 * and one of the `endings`. Lists end with a NULL, and may themselves be NULL. Those of members
 * hold endings in the second case, and in the first, globs that also take in what is below a match.
 */
struct database_engine {
    const char *name;
    const char *mark;
    const char *const *companions; /* one of these lies beside the mark, if there are any */
    const char *const *endings;    /* the first is empty */
    const char *magic;             /* starts the mark, or the first file */
    size_t magic_size;
    uint64_t page; /* divides the size of the first file */

    const char *const *members; /* NULL for everything in the directory */
    const char *const *logs;    /* of commits; they only grow, and any first part of one will do */
    const char *const *diagnostics; /* for people to read; the engine does without them */
    const char *const *transient;   /* belong to a process, and hold no data */
    const char *const *settings;    /* data that people edit, also while the engine runs */
    const char *const *locks; /* names that a process has open or locked while it is at work */
    bool works_in_directory;  /* instead, it has the directory as its working directory */
    const struct reader_lock *reader_locks; /* keep writers off all but the logs */
};

/* Up to one without a name. The first that fits counts. */
extern const struct database_engine database_engines[];
