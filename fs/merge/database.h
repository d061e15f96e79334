/*
 * Databases in the sides of a merge. All of one side's files are taken, or none.
 *
 * Nothing is written under a process that has a database open: it would go on from the pages that
 * it remembers. Transient files prove nothing, since they outlive a crash and are copied by an
 * import; nor do they hold data, so a merge never carries them.
 */
#pragma once

#include "fs/merge/content.h"
#include "fs/merge/graft.h"

/* Any of these may be NULL. A walk over many paths of the same sides needs the memo for speed. */
struct database_sides {
    const struct tree *base, *ours, *theirs;
    struct database_memo *memo;
};

/* Returns 1 if a path belongs to a database on some side. */
int database_identify(const struct database_sides *sides, struct tree_path where,
                      struct database *out);

/*
 * Gives 1 if a path belongs to a database that is more than one file on some side. `out`, which
 * starts empty, then has the database's path: that of its first file, or of its directory.
 */
int database_find(const struct database_sides *sides, struct tree_path where, struct buf *out);

/*
 * Gives 1 if a path of the project is carried or skipped as another file of its database is. That
 * file's path is then in `out`, which starts empty.
 */
int database_leader(const struct database_sides *sides, const char *path, struct buf *out);

/*
 * Gives 1 if a path belongs to a database in `before` or in the graft's source, after making all
 * of that database what it is in the source. Each call for one graft has the same `before`.
 */
int database_graft(struct graft *graft, const struct tree *before, struct tree_path where);

struct whole_graft {
    struct graft *graft;
    const struct tree *before;
};

/* A diff_visitor that grafts each path, together with the rest of its database. */
int database_graft_difference(void *whole_graft, const struct difference *difference);

/* Returns 1 if a process has a file or directory of ours in use. Without `is_locked`, none has. */
struct database_watch {
    int (*is_locked)(void *context, const struct tree *ours, const char *path);
    void *context;
};

int database_is_open(struct database_watch watch, const struct tree *ours, enum area area,
                     const struct database *database);

/* As database_find() in the project, but a database of one file counts too while it is open. */
int database_find_guarded(const struct database_sides *sides, struct database_watch watch,
                          const char *path, struct database *out);

/* Lists, sorted, the paths of the members that any side has. */
int database_members(const struct database_sides *sides, const struct database *database,
                     enum area area, struct strings *paths);

/* A member, or no file if it holds no data: nor does a log that is empty or has a zeroed header. */
int database_find_data(const struct tree *tree, struct tree_path where, enum database_role role,
                       struct inode *out);

/* Returns 1 unless a database holds the same data on both sides. */
int database_differs(const struct tree *one, const struct tree *other,
                     const struct database *database);

enum database_verdict {
    DATABASE_TAKE_THEIRS,
    DATABASE_KEEP_OURS,
    DATABASE_CLASH /* both have changed it, or they have and we have it open */
};

/* Returns a verdict. */
int database_weigh(const struct database_sides *sides, struct database_watch watch,
                   const struct database *database);
