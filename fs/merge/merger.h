/* A merge in progress, as the files that plan and perform it share it. */
#pragma once

#include "fs/merge/merge.h"

struct job {
    const char *path;
    struct inode base, ours, theirs;
    bool moved;   /* ours is not at `path` yet */
    bool settled; /* theirs is to be taken, whatever ours is */
};

/* A job that waits for its turn. */
struct queued_job {
    const char *path;
    struct inode_summary base, ours, theirs;
    bool moved, settled;
};

struct merger {
    struct merge *merge;
    struct graft *graft;
    const struct tree *base, *ours, *theirs;
    struct selection *selection;
    struct database_watch watch;
    struct changes their_changes, our_changes;
    ARRAY(struct queued_job) jobs;
    struct map databases; /* those that are planned, by their keys */
    struct database_memo memo;
    struct strings paths; /* which their jobs point to */
};

/* Each permission bit is ours, unless they changed it. */
mode_t job_merged_mode(const struct job *job);

int merger_add_job(struct merger *merger, struct job job);

/* These note a conflict at a path, or at its first `length` bytes. */
int merger_conflict(const struct merger *merger, const char *path, const char *kind);
int merger_conflict_above(const struct merger *merger, const char *path, size_t length,
                          const char *kind);

/* Inserts ~theirs after the first `length` bytes of a path, with a number if that name is taken. */
int merger_name_beside(const struct merger *merger, const char *path, size_t length,
                       struct buf *out);

/* Returns 1 if a path belongs to a database, which is then planned as a whole. */
int merger_plan_database(struct merger *merger, const char *path);
