/* The catalog's records of workspaces, their mounts, and snapshots. Times are in nanoseconds since
 * 1970. */
#pragma once

#include "snapd/catalog/names.h"
#include "snapd/core/config.h"

/* It stays, marked as removed, after its workspace: forks find labels and origins through it. */
struct workspace_record {
    struct id id; /* from its key */
    char name[WORKSPACE_NAME_MAX + 1];
    char *origin;  /* an absolute path, or NULL */
    char *project; /* without an origin, the path at which runs see the project; or NULL */
    struct config *config;
    struct id parent;  /* the workspace that it was forked from */
    struct id root;    /* the one that `init` made, which names the origin's record */
    struct id base;    /* the snapshot that it began as */
    struct id current; /* the snapshot that its content last was, or came from */
    json_int_t steps;  /* the number of the last step in its journal */
    json_int_t growth; /* that of its tree since `base`, as last saved */
    json_int_t created, base_time;
    json_int_t moved;   /* when `current` last changed */
    json_int_t removed; /* when, or 0 */
    bool throwaway;     /* made or removed by --discard; a daemon that starts removes it */
    bool is_directory;  /* it has no files of its own, and is the history of `root`'s origin */
};

extern const struct schema workspace_record_schema;

#define AUTO_RECORD AUTO(record_release)
DEFINE_RELEASE(record_release, workspace_record, workspace_record_schema)

/* `out` starts as all zeroes. */
int record_load(struct store *store, struct id id, struct workspace_record *out);
int record_put(struct buf *batch, const struct workspace_record *record);

/* Where runs see the project, unless the workspace has an image. */
static inline const char *record_project(const struct workspace_record *record)
{
    return record->origin ?: record->project;
}

/* A workspace's name, or null if its record is gone. */
json_t *record_name_json(struct store *store, struct id id);

/* Visits the workspaces that exist, in the order of their names, until `visit` returns nonzero. */
typedef int workspace_visitor(void *context, const struct workspace_record *record);
int records_each(struct store *store, workspace_visitor *visit, void *context);

/* A mount that the user asked for, and that comes back when the daemon starts. */
struct mount_record {
    char *path; /* NULL for the default place, so that it moves with the store */
    bool allow_other;
    char *store, *store_inode; /* of the store that made it */
};

extern const struct schema mount_record_schema;

#define AUTO_MOUNT_RECORD AUTO(mount_record_release)
DEFINE_RELEASE(mount_record_release, mount_record, mount_record_schema)

/* What a step of a journal did. A snapshot has the kind of the step that made it. */
enum step_kind {
    KIND_NONE,
    KIND_INIT,
    KIND_PULL, /* of a snapshot: it came from another store, with its files */
    KIND_FORK,
    KIND_SNAPSHOT,
    KIND_CHECKPOINT,
    KIND_AUTO,
    KIND_RUN,
    KIND_LINGER,
    KIND_RESTORE,
    KIND_UNDO,
    KIND_MERGE,
    KIND_UPDATE,
    KIND_PATCH,
    KIND_PROTECT,
    KIND_EDIT,
    KIND_EXPLORE,
    KIND_SYNC, /* an update that came of naming the workspace as "." */
    KIND_APPLY,
    KIND_REVERT,

    /* Only snapshots have these. */
    KIND_ORIGIN, /* a scan of an origin */
    KIND_REPULL, /* pulled when its id had files here already; that snapshot is its parent */
    KIND_REMOTE, /* an ancestor of a pulled one; without files, unless a twin had them */
};

extern const char *const kind_names[];

enum {
    MAX_PARENTS = 2,
    PAD_PARENTS = FIELD_FLAGS, /* a flag for parents_type: null stands for a missing parent */
};

extern const struct field_type parents_type;

/* A removed snapshot keeps its place in the graph, but not its files. */
struct snapshot {
    struct id id; /* from its key */
    struct tree_state state;
    struct id parents[MAX_PARENTS]; /* where its content came from */
    struct id synced;  /* the scan of the origin that its git data and ignored files are from */
    struct id cancels; /* a merge among its ancestors, which it takes back */
    struct id place;   /* of a state of the origin: which directory it was, on which branch */
    struct id rules;   /* of a merge: the ignore rules from outside the project that it used */
    bool partial;      /* KEY_SCOPE says what came from the second parent */
    struct id workspace;
    json_int_t time;
    json_int_t growth; /* that workspace's, at the time */
    json_int_t pushed; /* when it last was, or 0 */
    enum step_kind kind;
    bool removed;
    bool expired; /* it was removed by expiry, and not by the user */
};

DEFINE_ARRAY(snapshots, struct snapshot);

/* Whether it was made in another store. */
bool snapshot_is_foreign(const struct snapshot *snapshot);

int snapshot_load(struct store *store, struct id id, struct snapshot *out);

/* Gives the root hashes of its files, or -ENOENT if it was removed. */
int snapshot_load_state(struct store *store, struct id id, struct tree_state *out);

int snapshot_put(struct buf *batch, const struct snapshot *snapshot);

typedef int snapshot_visitor(void *context, const struct snapshot *snapshot);
int snapshots_each(struct store *store, snapshot_visitor *visit, void *context);

/* The paths that a merge took from its second parent. */
struct scope {
    struct strings paths;  /* only these, if there are any */
    struct strings except; /* ignored at the time, so a later merge must not count them as shared */
};

extern const struct schema scope_schema;

static inline bool scope_is_whole(const struct scope *scope)
{
    return !scope->paths.count && !scope->except.count;
}

int snapshot_put_merge(struct buf *batch, struct snapshot *snapshot, const struct scope *scope);

/* A snapshot that the user took or pushed. It does not expire by itself while the workspace exists.
 */
struct taken_record {
    struct id snapshot;
    json_int_t time;
};

extern const struct schema taken_record_schema;

int snapshot_put_taken(struct buf *batch, struct id workspace, struct id snapshot);

/* The paths that were left out by the pushes that brought a pulled snapshot here. */
int snapshot_put_left_out(struct buf *batch, struct id snapshot, const struct strings *paths);
int snapshot_list_left_out(struct store *store, struct id snapshot, struct strings *paths);

/* Returns 1 if any snapshot has such a list. */
int snapshots_have_left_out(struct store *store);

struct label {
    struct id workspace;
    const char *name;
    struct id snapshot;
};

/* Visits the labels of all workspaces, until `visit` returns nonzero. */
typedef int label_visitor(void *context, const struct label *label);
int labels_each(struct store *store, label_visitor *visit, void *context);
