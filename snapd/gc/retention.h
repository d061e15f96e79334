/* Which snapshots, steps and runs are kept, and for which workspace. */
#pragma once

#include "fs/base/map.h"
#include "snapd/catalog/records.h"

struct retention_policy {
    int64_t older_than;  /* all that is unlabelled and this old expires; -1 uses each config */
    bool spares_removed; /* keep removed workspaces for as long as automatic snapshots are kept */
    int64_t throwaway_grace; /* but throwaway ones only for this long */
};

#define HELD_BY_SEVERAL UINT64_MAX

struct retention {
    struct map held_by;  /* by snapshot: the workspace that keeps it, or HELD_BY_SEVERAL */
    struct bufs batches; /* the changes that drop all the rest, in order */
    json_int_t expired;  /* snapshots among that */
};

#define AUTO_RETENTION AUTO(retention_release)

/* The caller holds the daemon's removal_lock: exclusively, if it goes on to apply the plan. */
int retention_plan(struct daemon *daemon, const struct retention_policy *policy,
                   struct retention *out);
int retention_apply(struct daemon *daemon, const struct retention *retention);
void retention_release(struct retention *retention);
