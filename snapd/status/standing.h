/*
 * How a workspace stands to its directory: what an apply would write there, and what has changed
 * there since the two last met. Looking takes no snapshot of the workspace.
 */
#pragma once

#include "snapd/landing/origin.h"
#include "snapd/landing/report.h"

/* A workspace's files as they were last saved, which stay readable until it is released. */
struct standing {
    const struct workspace_record *record;
    struct snapshot now; /* its current snapshot, with those files */
    struct drafts drafts;
};

#define AUTO_STANDING AUTO(standing_release)
void standing_release(struct standing *standing);

/* Scans a workspace's directory. The caller holds no lock. */
int standing_scan(const struct caller *caller, struct id workspace, struct progress *progress);

/*
 * Scans a tracked directory if it has changed since it was `seen`, and that takes next to no time.
 * Returns 1 if it did. The caller holds no lock.
 */
int standing_quick_scan(const struct origin *seen);

/*
 * Gives a workspace's origin as it was last scanned, and not locked. If it has none, no tip is set.
 */
int standing_origin(const struct caller *caller, const struct workspace_record *record,
                    struct origin *out);

/* All that follows needs the removal_lock. `out` starts as all zeroes. */
int standing_open(struct daemon *daemon, const struct workspace_record *record,
                  struct standing *out);

/* Without an origin, these are the changes since the workspace began, as for `diff`. */
int standing_unapplied(struct standing *standing, struct origin *origin, struct report *out);

/* Returns -ENOTEMPTY if the directory cannot stand in for the workspace, as when it was emptied. */
int standing_check_origin(struct standing *standing, struct origin *origin);

/* What an update would bring, other than git's data and ignored files. */
int standing_behind(const struct workspace_record *record, struct origin *origin,
                    struct report *out);

struct standing_sides {
    const struct tree_state *before, *after;
    struct buf *paths; /* gets each one that differs, with its NUL; may be NULL */
};

/* Compares two states of the project, passing over what git ignores. */
int standing_compare(const struct workspace_record *record, struct origin *origin,
                     struct standing_sides sides, struct report *out);
