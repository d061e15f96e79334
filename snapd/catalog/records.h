/* What the catalog keeps of workspaces and snapshots. */
#pragma once

#include "snapd/catalog/names.h"
#include "snapd/core/config.h"

/* It outlives its workspace, marked as removed, since forks find labels and origins through it. */
struct workspace_record {
    struct id id;
    char name[WORKSPACE_NAME_MAX + 1];
    json_t *origin;  /* a string, or null */
    json_t *project; /* without an origin, the path that runs find the project at; or NULL */
    struct config *config;
    struct id parent;              /* the workspace that it was forked from */
    struct id root;                /* the one that `init` made, which names the origin's branch */
    struct id base;                /* the snapshot that it began as */
    struct id current;             /* the snapshot that its content last was, or came from */
    json_int_t steps;              /* in its journal */
    json_int_t created, base_time; /* nanoseconds since 1970, as all times are */
    json_int_t moved;              /* when `current` last changed */
    json_int_t removed;            /* when, or 0 */
    bool throwaway; /* it does not outlive the daemon, and nobody will want it back */
};

#define AUTO_RECORD AUTO(record_release)

int record_load(struct store *store, struct id id, struct workspace_record *out);
int record_from_json(struct id id, const json_t *json, struct workspace_record *out);
int record_put(struct buf *batch, const struct workspace_record *record);
void record_copy(const struct workspace_record *record, struct workspace_record *out);
void record_release(struct workspace_record *record);

static inline const char *record_origin(const struct workspace_record *record)
{
    return json_string_value(record->origin);
}

/* Where runs find the project, unless an image says so. */
static inline const char *record_project(const struct workspace_record *record)
{
    return record_origin(record) ?: json_string_value(record->project);
}

/* A workspace's name, or null if nothing is left of it. */
json_t *record_name_json(struct store *store, struct id id);

/* Visits each workspace that exists, by name, until `visit` gives something other than 0. */
int records_each(struct store *store,
                 int (*visit)(void *context, const struct workspace_record *record), void *context);

enum {
    MAX_PARENTS = 2
};

/* A removed one keeps its place in the graph, but not its files. */
struct snapshot {
    struct id id;
    struct tree_state state;
    struct id parents[MAX_PARENTS]; /* where its content came from */
    struct id synced;  /* the scan of the origin that its git data and ignored files are from */
    struct id cancels; /* a merge among its ancestors, which it takes back */
    struct id place;   /* of a state of the origin: which directory it was, on which branch */
    struct id rules;   /* of a merge: the ignore rules from outside the project that it used */
    bool partial;      /* KEY_SCOPE says what came from the second parent */
    struct id workspace;
    json_int_t time;
    json_int_t pushed; /* when it last was, or 0 */
    char kind[16];     /* of the step that made it */
    bool removed;
    bool expired; /* which is why it was removed */
};

DEFINE_ARRAY(snapshots, struct snapshot);

/* The kinds of snapshot that were made in another store. */
#define KIND_PULL "pull"     /* it came with its files */
#define KIND_REPULL "repull" /* so did this, but its parent had its id and files here already */
#define KIND_REMOTE \
    "remote" /* an ancestor of one of those; without files, unless a twin had them */

bool snapshot_is_foreign(const struct snapshot *snapshot);

int snapshot_load(struct store *store, struct id id, struct snapshot *out);
int snapshot_put(struct buf *batch, const struct snapshot *snapshot);

/* From then on it does not expire by itself, while that workspace lives. */
int snapshot_put_taken(struct buf *batch, struct id workspace, struct id snapshot);

/* The paths that the pushes on a pulled snapshot's way here have left out. */
int snapshot_put_left_out(struct buf *batch, struct id snapshot, const struct strings *paths);
int snapshot_list_left_out(struct store *store, struct id snapshot, struct strings *paths);

/* Gives 1 if any snapshot has such a list. */
int snapshots_have_left_out(struct store *store);

/* What a merge brought. The lists end with a NULL. */
struct scope {
    char *const *paths;  /* only these, if there are any */
    char *const *except; /* ignored then, though the next merge would take them to be shared */
};

int snapshot_put_merge(struct buf *batch, struct snapshot *snapshot, struct scope scope);

int snapshots_each(struct store *store,
                   int (*visit)(void *context, const struct snapshot *snapshot), void *context);
