/*
 * How a workspace stands to its directory: what an apply would write there, and what has changed
 * there since the two last met. Looking takes no snapshot, and never waits for the origin's lock.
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
int standing_scan(const struct caller *caller, const char *name, struct progress *progress);

/* All that follows needs the removal_lock. `out` starts as all zeroes. */
int standing_open(struct daemon *daemon, const struct workspace_record *record,
                  struct standing *out);

/* Gives a workspace's origin as it was last scanned, and not locked. If it has none, no tip is set.
 */
int standing_origin(const struct caller *caller, const struct workspace_record *record,
                    struct origin *out);

/* Without an origin, these are the changes since the workspace began, as for `diff`. */
int standing_unapplied(struct standing *standing, struct origin *origin, struct report *out);

/* The same as a count of paths, which is quick when it is asked for again. */
int standing_count_unapplied(struct standing *standing, struct origin *origin, json_int_t *out);

/* Returns -ENOTEMPTY if the directory cannot stand in for the workspace, as when it was emptied. */
int standing_check_origin(struct standing *standing, struct origin *origin);

/* What an update would bring, other than git's data and ignored files. */
int standing_behind(const struct workspace_record *record, struct origin *origin,
                    struct report *out);

/* The same as a count of paths, which costs a few lookups unless the directory has changed. */
int standing_count_behind(const struct workspace_record *record, struct origin *origin,
                          json_int_t *out);
