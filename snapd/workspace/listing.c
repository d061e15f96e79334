#include "snapd/workspace/listing.h"

#include "fs/base/clock.h"
#include "fs/image/areas.h"
#include "fs/merge/diff.h"
#include "snapd/catalog/run_record.h"
#include "snapd/core/paths.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/workspace.h"

static json_t *time_json(json_int_t nanoseconds)
{
    return json_string(clock_text(nanoseconds).text);
}

struct workspace_list {
    struct store *store;
    json_t *mounts, *workspaces;
};

static int add_workspace(void *context, const struct workspace_record *record)
{
    const struct workspace_list *workspace_list = context;
    return json_push(workspace_list->workspaces,
                     json_pack("{s:s, s:O, s:o, s:o, s:o, s:o, s:o}", "name", record->name,
                               "origin", record->origin, "mount",
                               json_bytes(json_text(workspace_list->mounts, record->name)),
                               "parent", record_name_json(workspace_list->store, record->parent),
                               "base", id_as_ref(record->base), "snapshot",
                               id_as_ref(record->current), "created", time_json(record->created)));
}

int listing_workspaces(struct daemon *daemon, json_t **out)
{
    AUTO_JSON json_t *mounts = NULL, *workspaces = json_array();
    TRY(workspaces_mounted(daemon, &mounts));
    TRY(records_each(daemon->store, add_workspace,
                     &(struct workspace_list){daemon->store, mounts, workspaces}));
    *out = json_pack("{s:O}", "workspaces", workspaces);
    return 0;
}

struct log_query {
    const struct caller *caller;
    char *const *paths;
    json_t *labels; /* by snapshot id: arrays */
    json_t *heads;  /* by snapshot id: the workspaces that are at it */
    json_t *entries;
};

static int add_to_group(json_t *groups, const char *group, const char *member)
{
    if (!json_object_get(groups, group))
        TRY(json_put(groups, group, json_array()));
    return json_push(json_object_get(groups, group), json_bytes(member));
}

static json_t *group_of(json_t *groups, struct id id)
{
    return json_incref(json_object_get(groups, id.text)) ?: json_array();
}

static int gather_labels(struct store *store, json_t *by_snapshot)
{
    AUTO_JSON json_t *labels = NULL;
    TRY(catalog_list(store, KEY_ALL_LABELS, &labels));
    const char *key;
    json_t *target;
    json_object_foreach (labels, key, target)
        if (json_is_string(target) && strlen(key) > ID_LENGTH)
            TRY(add_to_group(by_snapshot, json_string_value(target), key + ID_LENGTH + 1));
    return 0;
}

/* Gives 1 if a step changed one of the paths. A workspace's first step brings all that it has. */
static int changed_paths(const struct log_query *query, const struct workspace_record *record,
                         const json_t *step)
{
    struct daemon *daemon = query->caller->daemon;
    struct id previous = id_parse(json_text(step, "previous"));
    AUTO_TREE struct tree old, new = {0};
    tree_open(engine_pool(daemon->engine), NULL, &old);
    int r = snapshot_open(daemon, id_parse(json_text(step, "snapshot")), &new);
    if (r == 0 && id_is_set(previous))
        r = snapshot_open(daemon, previous, &old);
    if (r == -ENOENT)
        return 0;
    for (char *const *path = query->paths; *path && r == 0; path++) {
        if (!image_is_present(&new) && user_path_is_in_root(*path))
            continue;
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(user_path_find(&new, *path, record_project(record), KEEP_LAST, &storage, &where,
                           query->caller->error));
        r = diff_trees(&old, &new, where, DIFF_CONTENT, diff_stop_at_first, NULL);
    }
    return r;
}

static int add_run_fields(struct store *store, json_int_t number, json_t *entry)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_JSON json_t *run = NULL;
    TRY(run_record_load(store, number, &record));
    TRY(run_describe(&record, IN_SUMMARY, &run));
    return json_object_update(entry, run) < 0 ? -ENOMEM : 0;
}

static int add_entry(const struct log_query *query, const struct workspace_record *record,
                     json_t *step)
{
    static const char *const copied[] = {"kind",  "label",  "message",    "from",
                                         "paths", "undone", "exploration"};
    struct id snapshot = id_parse(json_text(step, "snapshot"));
    AUTO_JSON json_t *entry =
        json_pack("{s:s, s:o, s:o, s:o, s:o}", "workspace", record->name, "time",
                  time_json(json_number(step, "time")), "snapshot", id_as_ref(snapshot), "previous",
                  id_as_ref(id_parse(json_text(step, "previous"))), "labels",
                  group_of(query->labels, snapshot));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        if (json_object_get(step, copied[i]))
            TRY(json_put(entry, copied[i], json_incref(json_object_get(step, copied[i]))));
    if (json_number(step, "run"))
        TRY(add_run_fields(query->caller->daemon->store, json_number(step, "run"), entry));
    return json_push(query->entries, STEAL(entry));
}

static int add_journal(void *context, const struct workspace_record *record)
{
    const struct log_query *query = context;
    AUTO_JSON json_t *journal = NULL;
    TRY(catalog_list(query->caller->daemon->store, KEY_JOURNAL(record->id), &journal));
    const char *key;
    json_t *step;
    json_object_foreach (journal, key, step) {
        int wanted = *query->paths ? changed_paths(query, record, step) : 1;
        TRY(wanted);
        if (wanted)
            TRY(add_entry(query, record, step));
    }
    return add_to_group(query->heads, record->current.text, record->name);
}

static int compare_newest_first(const void *a, const void *b)
{
    return strcmp(json_text(*(json_t *const *)b, "time"), json_text(*(json_t *const *)a, "time"));
}

static json_t *newest_first(json_t *array)
{
    AUTO_ARRAY ARRAY(json_t *) items = {0};
    AUTO_JSON json_t *sorted = json_array();
    for (size_t i = json_array_size(array); i-- > 0;)
        if (ARRAY_PUSH(&items, json_array_get(array, i)) < 0)
            return NULL;
    ARRAY_SORT(&items, compare_newest_first);
    ARRAY_EACH (item, &items)
        if (json_push(sorted, json_incref(*item)) < 0)
            return NULL;
    return STEAL(sorted);
}

/* Describes a snapshot, and queues its parents. */
static int add_node(const struct log_query *query, struct id id, json_t *nodes, struct ids *queue)
{
    struct store *store = query->caller->daemon->store;
    struct snapshot snapshot;
    int r = snapshot_load(store, id, &snapshot);
    if (r < 0)
        return r == -ENOENT ? 0 : r; /* collected with its workspace */
    AUTO_JSON json_t *parents = json_array();
    for (size_t i = 0; i < MAX_PARENTS && id_is_set(snapshot.parents[i]); i++) {
        TRY(json_push(parents, id_as_ref(snapshot.parents[i])));
        TRY(ARRAY_PUSH(queue, snapshot.parents[i]));
    }
    return json_push(nodes,
                     json_pack("{s:o, s:O, s:o, s:o, s:s, s:o, s:o, s:b}", "snapshot",
                               id_as_ref(id), "parents", parents, "time", time_json(snapshot.time),
                               "workspace", record_name_json(store, snapshot.workspace), "kind",
                               snapshot.kind, "labels", group_of(query->labels, id), "heads",
                               group_of(query->heads, id), "removed", snapshot.removed));
}

static int add_graph(const struct log_query *query, json_t *result)
{
    AUTO_JSON json_t *nodes = json_array(), *seen = json_object();
    AUTO_ARRAY struct ids queue = {0};
    size_t i;
    json_t *entry;
    json_array_foreach (query->entries, i, entry) {
        struct id id = id_parse((json_text(entry, "snapshot") ?: "@") + 1);
        TRY(ARRAY_PUSH(&queue, id));
    }
    /* A workspace outlives the steps that led to where it is. */
    const char *head;
    json_object_foreach (*query->paths ? NULL : query->heads, head, entry) {
        struct id id = id_parse(head);
        TRY(ARRAY_PUSH(&queue, id));
    }
    for (i = 0; i < queue.count; i++) {
        struct id id = queue.items[i];
        if (json_object_get(seen, id.text))
            continue;
        TRY(json_put(seen, id.text, json_null()));
        TRY(add_node(query, id, nodes, &queue));
    }
    return json_put(result, "snapshots", newest_first(nodes));
}

int listing_log(const struct caller *caller, const char *workspace, char *const *paths, bool graph,
                json_t **out)
{
    struct store *store = caller->daemon->store;
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO_JSON json_t *labels = json_object(), *heads = json_object(), *entries = json_array(),
                     *result = json_object();
    struct log_query query = {caller, paths, labels, heads, entries};
    TRY(gather_labels(store, labels));
    if (workspace) {
        struct id id;
        AUTO_RECORD struct workspace_record record = {0};
        TRY(workspace_find(caller, workspace, &id));
        TRY(record_load(store, id, &record));
        TRY(add_journal(&query, &record));
    } else {
        TRY(records_each(store, add_journal, &query));
    }
    TRY(json_put(result, "entries", newest_first(entries)));
    if (graph)
        TRY(add_graph(&query, result));
    *out = STEAL(result);
    return 0;
}
