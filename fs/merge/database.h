/*
 * Databases whose files mean something only together. A mix of two sides' files would be corrupt,
 * and a SQLite file without its log lacks commits. So all of one side's are taken, or none.
 *
 * Nothing is written under a process that has a database open: it would go on from the pages that
 * it remembers. Such a process holds a lock. The -shm proves nothing, since it outlives a crash
 * and is copied by an import; nor does it hold data, so it is never carried.
 */
#pragma once

#include "fs/merge/content.h"
#include "fs/merge/graft.h"

/* The files of a SQLite database are named by these endings, of which the first is empty. */
enum sqlite_part {
    SQLITE_MAIN,
    SQLITE_WAL,
    SQLITE_JOURNAL,
    SQLITE_SHM,
    SQLITE_PARTS
};

extern const char *const sqlite_endings[SQLITE_PARTS];

struct database_sides {
    const struct tree *base, *ours, *theirs;
};

/*
 * Gives 1 if a path belongs to a database that is more than one file on some side. `out`, which
 * starts empty, then has the database's path. Sides may be NULL.
 */
int database_find(const struct database_sides *sides, struct tree_path where, struct buf *out);

/*
 * Gives 1 if a path of the project is carried or skipped as another file of its database is. That
 * file's path is then in `out`, which starts empty.
 */
int database_leader(const struct database_sides *sides, const char *path, struct buf *out);

/*
 * Gives 1 if a path belongs to a database in `before` or in the graft's source, after making all
 * of that database what it is in the source.
 */
int database_graft(struct graft *graft, const struct tree *before, struct tree_path where);

/* Goes by the name alone. */
enum sqlite_part sqlite_part_of(const char *path);

/* A file or symlink, or else no file. */
int sqlite_find_part(const struct tree *tree, const char *main_path, enum sqlite_part part,
                     struct inode *out);

/*
 * Gives 1 if `path` belongs to a database that is more than one file on some side. The main file's
 * path is then in `out`, which starts empty. Sides may be NULL.
 */
int sqlite_find(const struct database_sides *sides, const char *path, struct buf *out);

/* Gives 1 if a process has a lock on a file of ours. Without `is_locked`, none has. */
struct database_watch {
    int (*is_locked)(void *context, const struct tree *ours, const char *path);
    void *context;
};

int sqlite_is_open(struct database_watch watch, const struct tree *ours, const char *main_path);

/* Gives 1 unless the database, its log and its journal hold the same on both sides. */
int sqlite_differs(const struct tree *one, const struct tree *other, const char *main_path);

enum sqlite_verdict {
    SQLITE_TAKE_THEIRS,
    SQLITE_KEEP_OURS,
    SQLITE_CLASH /* both have changed it, or they have and we have it open */
};

/* Gives a verdict. */
int sqlite_weigh(const struct database_sides *sides, struct database_watch watch,
                 const char *main_path);

/*
 * Gives 1 if a directory is that of PostgreSQL, MySQL, MongoDB, LevelDB or RocksDB. The path of the
 * file that tells so is then in `out`, which starts empty.
 */
int data_directory_mark(const struct tree *tree, const char *path, struct buf *out);
