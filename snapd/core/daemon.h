/*
 * Everything that one store remembers, and the workspaces that are in use.
 *
 * fs/base/lock.h has the order of the locks. No thread holds two workspaces' locks.
 */
#pragma once

#include "client/proto/json.h"
#include "fs/base/phrase.h"
#include "fs/base/table.h"
#include "fs/base/thread.h"
#include "fs/tree/volume.h"

struct daemon {
    char *path; /* of the store: absolute, and free of symlinks */
    struct store *store;
    struct engine *engine;
    struct cgroups *cgroups;
    struct mount_pool *mount_pool;
    struct stats *stats;
    struct watcher *watcher;
    struct trackers *trackers;
    int logs; /* the directory of the runs' transcripts */
    struct ticker upkeep, collector;
    atomic_bool closing;      /* long work gives up */
    struct mutex upkeep_lock; /* held to collect, and to read what a collection might take */
    atomic_uint collections;  /* that have ended; changed under the upkeep_lock */
    atomic_uint syncs;        /* of workspaces with their origins, since snapshots last expired */
    atomic_uint pulls;        /* in progress: nothing names their objects yet */
    _Atomic int64_t spare_until; /* by clock_steady(): a pull that failed may be resumed */

    /* Exclusive to remove snapshots; shared from naming one to using it. */
    struct rwlock removal_lock;
    struct mutex lock;   /* also held to take a name */
    struct table loaded; /* lock; of struct workspace */
    json_int_t last_run; /* lock */
    int supervisors;     /* lock; the threads of detached runs */
    pthread_cond_t supervisor_left;
};

/* Who is asking, and where to tell them what went wrong. */
struct caller {
    struct daemon *daemon;
    const char *directory; /* their working directory, or NULL */
    char *const *environment;
    struct error *error;
    const char *client; /* stored in their steps, which are all that their undo reverts; or NULL */
    const char *time_zone; /* their TZ, or NULL */
    const char *dot;       /* the workspace that "." stands for, whatever the directory; or NULL */
};
