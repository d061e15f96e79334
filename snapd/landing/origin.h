/*
 * The origin is a hidden branch of snapshots, one for each `init` and shared by all its forks. Its
 * tip is the directory as it was last scanned or written.
 *
 * Lock order: an origin's lock comes before all of the daemon's.
 */
#pragma once

#include "fs/base/lock.h"
#include "fs/transfer/write.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/catalog/origin_metadata.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/landing/drafts.h"
#include "snapd/watch/watch.h"

struct origin {
    const struct caller *caller;
    struct mutex *lock; /* held until the origin is released */
    struct id root;     /* the workspace that `init` made */
    struct buf ref;     /* that it was opened by, with a name in place of "." */
    struct buf path;
    int fd;
    struct origin_record record; /* `lock` guards the stored one too */
    struct outer_rules outer;
    struct strings skipped; /* as in struct import */
    struct strings barred;  /* relative paths that are never written */
    struct snapshot tip;
    struct rescan_result scan;

    /* The caller may set these. */
    bool may_be_gone;     /* and `fd` is then -1 */
    bool needs_databases; /* the scan fails if one is too busy to be copied */
    bool has_own_step;    /* for what the scan finds, in place of a checkpoint */
    enum scan_depth depth;
};

#define AUTO_ORIGIN AUTO(origin_release)
#define NO_ORIGIN \
    {             \
        .fd = -1  \
    }

/* Opens and locks the origin of a ref, and gives the workspace that the ref belongs to. */
int origin_open(const struct caller *caller, const char *ref, struct origin *out,
                struct id *workspace);

/* The same by the id of a workspace. */
int origin_open_id(const struct caller *caller, struct id workspace, struct origin *out);

/* The same, also for a removed workspace whose apply is remembered. */
int origin_open_applied(const struct caller *caller, const char *ref, struct origin *out,
                        struct id *workspace);
void origin_release(struct origin *origin);

/* For a caller that will not scan or write again. */
void origin_unlock(struct origin *origin);

/*
 * Makes the tip what the directory holds now, and a checkpoint unless the depth is SCAN_EVENTS. The
 * caller does not hold the removal_lock.
 */
int origin_scan(struct origin *origin, struct drafts *drafts, struct progress *progress);

/* The `is_locked` of a struct database_watch, whose context is the origin. */
int origin_is_locked(void *context, const struct tree *ours, const char *path);

/* A snapshot that follows the tip, and is not stored yet. */
struct snapshot origin_next(const struct origin *origin, enum step_kind kind,
                            const struct tree_state *state);

/*
 * Stores the record along with a batch. Unless `step` is NULL, the move to the tip is that step of
 * the history. The caller holds the removal_lock.
 */
int origin_save(struct origin *origin, const struct journal_entry *step, struct buf *batch);

/* Returns -EBUSY, with a hint, if an apply, revert, restore or undo stopped part-way. */
int origin_check_finished(const struct origin *origin);

/* Reads the user's ignore rules, and those above an origin, which may be NULL. */
int outer_rules_read(const struct caller *caller, const char *origin, struct outer_rules *out);
