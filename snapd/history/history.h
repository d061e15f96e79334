/*
 * Everything that one store remembers, and the workspaces that are in use.
 *
 * Lock order: one workspace's lock, then the history's, then anything in fs/. No thread holds two
 * workspaces' locks.
 */
#pragma once

#include "fs/base/table.h"
#include "fs/base/thread.h"
#include "fs/tree/volume.h"
#include "snapd/history/catalog.h"

struct history {
    char *path; /* of the store: absolute, and free of symlinks */
    struct store *store;
    struct engine *engine;
    struct ticker upkeep;
    pthread_mutex_t lock; /* also held to take or free a name, and to remove a snapshot */
    struct table loaded;  /* lock; of struct workspace */
    json_int_t last_run;  /* lock */
};

/* Who is asking, and where to tell them what went wrong. */
struct caller {
    struct history *history;
    const char *directory; /* their working directory, or NULL */
    char *const *environment;
    struct error *error;
};

/* Also mounts again what was mounted, and closes the runs that an earlier daemon left open. */
int history_open(const char *path, struct history **out, struct error *error);

/* No request may be in progress. */
void history_close(struct history *history);
