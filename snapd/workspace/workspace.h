/*
 * A workspace in memory. It is loaded on first use and dropped when idle, so a fork costs nothing.
 */
#pragma once

#include "fs/base/lock.h"
#include "fs/fuse/mount.h"
#include "snapd/catalog/records.h"

/* They go with a mount: standby.h. */
struct standbys {
    struct standby *first; /* the oldest */
    unsigned runs_ended;
    int64_t last_end; /* by clock_steady() */
    bool is_rushed;   /* the latest run came too soon for one to be built */
};

struct workspace {
    struct table_link link; /* daemon->lock guards this and the next two */
    unsigned references;
    bool listed;           /* in daemon->loaded */
    struct daemon *daemon; /* this and `id` never change */
    struct id id;

    struct mutex lock; /* held for a whole operation; guards all that follows */
    struct workspace_record record;
    struct volume *volume; /* NULL until its files are needed */
    struct mount *mount;   /* between runs, usually none: mount_pool.h */
    bool pinned;           /* the user asked for the mount, so it stays */
    bool allow_other;
    struct run *runs; /* those that are live */
    pthread_cond_t run_ended;
    struct standbys standbys;
    int64_t last_used, last_snapshot; /* by clock_steady() */
};

DEFINE_ARRAY(workspaces, struct workspace *);

/* Finds a workspace by its name, or by the caller's directory for ".", or an origin's history. */
int workspace_find(const struct caller *caller, const char *name, struct id *out);

/* The same, but only for one that has files of its own. */
int workspace_find_own(const struct caller *caller, const char *name, struct id *out);

/* Whether a name is ".", and the caller is in an origin and not in a mount. */
bool workspace_find_in_origin(const struct caller *caller, const char *name, struct id *root);

/* Appends the place in the store where a workspace is mounted unless the user names another. */
int workspace_default_mount(const struct daemon *daemon, const char *name, struct buf *out);

/* Returns 1, and appends the path, if the user has mounted the workspace. */
int workspace_mount_path(const struct daemon *daemon, const char *name, struct buf *out);

/*
 * These give the workspace held and locked, until workspace_close(). The first refuses a history.
 */
int workspace_open(const struct caller *caller, const char *name, struct workspace **out);
int workspace_open_id(struct daemon *daemon, struct id id, struct workspace **out);
void workspace_close(struct workspace *workspace);
DEFINE_CLEANUP(struct workspace, workspace_close)
#define AUTO_WORKSPACE AUTO(workspace_closep)

/* A held workspace stays in memory, whether or not it is locked. */
void workspace_hold(struct workspace *workspace);
void workspace_release(struct workspace *workspace);

/* Holds every loaded workspace, or none. */
int workspaces_hold_all(struct daemon *daemon, struct workspaces *out);

/* Visits, locked, each workspace whose volume is open. */
int workspaces_each_open(struct daemon *daemon,
                         int (*visit)(struct workspace *workspace, void *context), void *context);

/* Saves those that can be saved. */
int workspaces_save_all(struct daemon *daemon);

/* Lets the caller's release free a saved and unmounted workspace, if nobody else holds it. */
void workspace_unload_if_unused(struct workspace *workspace);
void workspace_free(struct workspace *workspace);

/* All that follows needs the lock. */
int workspace_open_volume(struct workspace *workspace);

/* These see every write that has returned, through mappings too. */
int workspace_save(struct workspace *workspace, struct tree_state *out);
int workspace_view(struct workspace *workspace, struct tree *out);

/* Makes what was written durable, if the volume is open. */
int workspace_sync(struct workspace *workspace);

/* volume_edit_if(), with the kernel kept right if the workspace is mounted, and runs' marks too. */
struct workspace_edit {
    volume_editor *edit;
    void *context;
    bool is_step; /* the caller journals it */
    enum if_full if_full;
};

int workspace_perform(struct workspace *workspace, struct workspace_edit edit,
                      struct tree_state *after);

/* The same for a step that needs room on the disk. */
int workspace_edit(struct workspace *workspace, volume_editor *edit, void *context,
                   struct tree_state *after);

/*
 * Stores a changed shallow copy of its record along with `batch`, and adopts it. The caller syncs.
 */
int workspace_replace_record(struct workspace *workspace, const struct workspace_record *record,
                             struct buf *batch);
