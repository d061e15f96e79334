/*
 * Which files make up one database. They mean something only together: a mixture of two states is
 * corrupt, and data files without their log lack commits.
 *
 * The same rules are used for trees and for directories of the host, through a `database_source`.
 * A directory that holds a database is not itself a member, and an outer database takes in an
 * inner one.
 */
#pragma once

#include "fs/base/buf.h"
#include "fs/database/engines.h"
#include "fs/tree/path.h"

#include <sys/types.h>

struct database {
    const struct database_engine *engine;
    struct buf path; /* of its directory, which may be "", or of its first file */
};

#define AUTO_DATABASE AUTO(database_release)

void database_release(struct database *database);

enum database_role {
    DATABASE_OUTSIDER,
    DATABASE_DATA,
    DATABASE_LOG,
    DATABASE_DIAGNOSTIC,
    DATABASE_TRANSIENT,
};

/* Goes by the name alone. */
enum database_role database_role(const struct database *database, const char *path);

/* Whether a member is one that people edit, also while the engine runs. */
bool database_is_setting(const struct database *database, const char *member);

/* Sets `out` to the path of the member with this name or ending. */
int database_member_path(const struct database *database, const char *name, struct buf *out);

/* The same for the file by which the database is known. */
int database_leader_path(const struct database *database, struct buf *out);

/* For a map of databases. */
uint64_t database_key(const struct database *database, enum area area);

/* The path as a message shows it. */
static inline const char *database_name(const struct database *database)
{
    return database->path.length ? database->path.data : ".";
}

/* One state of some files. No symlink is followed. */
struct database_source {
    /* Turns to a directory. Returns 1 if it is there. */
    int (*enter)(struct database_source *source, const char *directory);
    /* Gives the type of a name in that directory, or 0 if it has none such. */
    int (*look)(struct database_source *source, const char *name, uint64_t *size);
    /* Returns the count of bytes from the start of the regular file that was just looked at. */
    ssize_t (*read)(struct database_source *source, const char *name, void *out, size_t length);
};

/*
 * These return 1 if the source's present directory is a database, or a name in it belongs to one.
 */
int database_of_directory(struct database_source *source, const char *path, struct database *out);
int database_of_file(struct database_source *source, const char *path, struct database *out);

/* Whether database_of_file() could return 1 for a file of this name and size. */
bool database_may_include(const char *path, uint64_t size);

/* The length of the path of the first file, if this one were to belong to such a database. */
size_t database_stem_length(const char *path);

/* Whether a file of this name would be a log in some database. */
bool database_may_be_log(const char *path);

/* Spares a walk through the same sources from examining each directory again for each path. */
struct database_memo {
    struct buf clear; /* with a slash after it: neither it nor any above it is a database */
    bool top_is_clear;
    enum area area;
};

void database_memo_release(struct database_memo *memo);

struct database_search {
    struct database_source *const *sources; /* up to a NULL */
    struct database_memo *memo;             /* may be NULL */
    bool followers_only; /* need not find a database by its first file, which takes a read */
};

/* Returns 1 if a path is that of a member of a database in any of the sources. */
int database_classify(const struct database_search *search, struct tree_path where,
                      struct database *out);
