#include "snapd/workspace/log.h"

#include "fs/base/clock.h"
#include "fs/image/areas.h"
#include "fs/merge/diff.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/catalog/run_record.h"
#include "snapd/core/memo.h"
#include "snapd/core/paths.h"
#include "snapd/workspace/history.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/workspace.h"

/* The names by which a snapshot is known, as arrays that its rows share; NULL if there are none. */
struct snapshot_names {
    json_t *labels;
    json_t *heads; /* the workspaces that are at it */
};

/* An item of the result, with what it is sorted by. */
struct row {
    json_int_t time;
    size_t position;
    json_t *json;
    struct id workspace; /* these two name a step, which is described only if it is shown */
    json_int_t number;
    struct id earlier; /* the snapshot of the step that is listed before it */
};

DEFINE_ARRAY(rows, struct row);

struct log_query {
    const struct caller *caller;
    char *const *paths;
    size_t limit;
    ARRAY(struct snapshot_names) names;
    struct map names_index;                /* by snapshot id: one more than the index */
    const struct workspace_record *record; /* whose journal is being read */
    struct id earlier;
    const struct workspace_record *applier; /* if set, only its applies are wanted */
    struct ids roots;                       /* of the workspaces, where they have an origin */
    struct rows steps, nodes;
    struct ids queue; /* the snapshots that the graph is to show */
};

static void rows_free(struct rows *rows)
{
    ARRAY_EACH (row, rows)
        json_decref(row->json);
    ARRAY_FREE(rows);
}

static void query_release(struct log_query *query)
{
    ARRAY_EACH (names, &query->names) {
        json_decref(names->labels);
        json_decref(names->heads);
    }
    ARRAY_FREE(&query->names);
    map_free(&query->names_index);
    rows_free(&query->steps);
    rows_free(&query->nodes);
    ARRAY_FREE(&query->queue);
    ARRAY_FREE(&query->roots);
}

/* Takes over the reference to `json`. */
static int add_row(struct rows *rows, json_int_t time, json_t *json)
{
    int r = json ? ARRAY_PUSH(rows, (struct row){time, rows->count, .json = json}) : -ENOMEM;
    if (r < 0)
        json_decref(json);
    return r;
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return compare_u64((uint64_t)b->time, (uint64_t)a->time)
               ?: compare_u64(b->position, a->position);
}

static json_t *newest_first(struct rows *rows, size_t limit)
{
    AUTO_JSON json_t *sorted = json_array();
    ARRAY_SORT(rows, compare_newest_first);
    ARRAY_EACH (row, rows)
        if (json_array_size(sorted) < limit && json_push(sorted, STEAL(row->json)) < 0)
            return NULL;
    return STEAL(sorted);
}

static struct snapshot_names names_of(const struct log_query *query, struct id snapshot)
{
    uint64_t index = map_get(&query->names_index, id_number(snapshot));
    return index ? query->names.items[index - 1] : (struct snapshot_names){0};
}

static int add_name(struct log_query *query, struct id snapshot, const char *name, bool is_label)
{
    uint64_t index = map_get(&query->names_index, id_number(snapshot));
    if (!index) {
        TRY(ARRAY_PUSH(&query->names, (struct snapshot_names){0}));
        TRY(map_set(&query->names_index, id_number(snapshot), index = query->names.count));
    }
    struct snapshot_names *names = &query->names.items[index - 1];
    json_t **list = is_label ? &names->labels : &names->heads;
    *list = *list ?: json_array();
    if (is_label) /* an import and its directory start as one snapshot, and share labels */
        JSON_EACH (label, *list)
            if (strcmp(json_string_value(label), name) == 0)
                return 0;
    return json_push(*list, json_bytes(name));
}

static int add_label(void *query, const struct label *label)
{
    return id_is_set(label->snapshot) ? add_name(query, label->snapshot, label->name, true) : 0;
}

static json_t *share_list(json_t *list)
{
    return json_incref(list) ?: json_array();
}

/* Returns 1 if a step changed one of the paths. A workspace's first step brings all that it has. */
static int changed_paths(const struct log_query *query, const struct workspace_record *record,
                         const struct journal_entry *step)
{
    struct daemon *daemon = query->caller->daemon;
    AUTO_TREE struct tree old, new = {0};
    tree_open(engine_pool(daemon->engine), NULL, &old);
    int r = snapshot_open(daemon, step->snapshot, &new);
    if (r == 0 && id_is_set(step->previous))
        r = snapshot_open(daemon, step->previous, &old);
    if (r == -ENOENT)
        return 0;
    for (char *const *path = query->paths; *path && r == 0; path++) {
        if (!image_is_present(&new) && user_path_is_in_root(*path))
            continue;
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(user_path_find(&new, *path, record_project(record), KEEP_LAST, &storage, &where,
                           query->caller->error));
        r = diff_own_files(&old, &new, where, diff_stop_at_first, NULL);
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

static int count_file(void *count, const struct difference *difference)
{
    *(json_int_t *)count += (difference->old && !S_ISDIR(difference->old->mode)) ||
                            (difference->new && !S_ISDIR(difference->new->mode));
    return 0;
}

/* Of the files of one area that a step changed, or null if that is no longer known. */
static json_t *count_changes(struct daemon *daemon, struct id before, struct id after,
                             enum area area)
{
    struct phrase question = phrase("changed %s %s %d", before.text, after.text, area);
    AUTO_TREE struct tree old = {0}, new = {0};
    json_int_t count = 0;
    if (id_equal(before, after) || memo_get(question.text, &count))
        return json_integer(count);
    if (!id_is_set(before) || snapshot_open(daemon, before, &old) < 0 ||
        snapshot_open(daemon, after, &new) < 0 ||
        diff_own_files(&old, &new, (struct tree_path){area, ""}, count_file, &count) < 0)
        return json_null();
    memo_set(question.text, count);
    return json_integer(count);
}

/* A run's record has its own count for the project. */
static int add_counts(struct daemon *daemon, const struct journal_entry *step, json_t *entry)
{
    if (!step->run)
        TRY(json_put(entry, "changed",
                     count_changes(daemon, step->previous, step->snapshot, AREA_PROJECT)));
    return json_put(entry, "changed_home",
                    count_changes(daemon, step->previous, step->snapshot, AREA_HOME));
}

static int add_entry(struct log_query *query, const struct workspace_record *record,
                     const struct journal_entry *step, json_t *entries)
{
    int wanted = *query->paths ? changed_paths(query, record, step) : 1;
    if (wanted <= 0)
        return wanted;
    AUTO_JSON json_t *entry = json_pack(
        "{s:s, s:s, s:o, s:o, s:o}", "workspace", record->name, "time", clock_text(step->time).text,
        "snapshot", id_as_ref(step->snapshot), "previous", id_as_ref(step->previous), "labels",
        share_list(names_of(query, step->snapshot).labels));
    EACH_FIELD (field, &journal_entry_schema)
        if (field->flags & IN_LOG && !field_is_empty(field, step))
            TRY(json_put(entry, field->name, field_encode(field, step, 0)));
    if (step->kind == KIND_RESTORE && !step->paths.count)
        TRY(json_put(entry, "paths", json_array()));
    if (step->run)
        TRY(add_run_fields(query->caller->daemon->store, step->run, entry));
    TRY(add_counts(query->caller->daemon, step, entry));
    return ARRAY_PUSH(&query->queue, step->snapshot) ?: json_push(entries, STEAL(entry));
}

/* Gives the newest of the steps that are wanted. One may have expired since it was listed. */
static int describe_steps(struct log_query *query, json_t *entries)
{
    struct store *store = query->caller->daemon->store;
    AUTO_RECORD struct workspace_record record = {0};
    ARRAY_SORT(&query->steps, compare_newest_first);
    ARRAY_EACH (row, &query->steps) {
        AUTO_JOURNAL_ENTRY struct journal_entry step = {0};
        if (json_array_size(entries) == query->limit)
            break;
        if (!id_equal(record.id, row->workspace)) {
            record_release(&record);
            TRY(record_load(store, row->workspace, &record));
        }
        if (!TRY(was_found(journal_entry_load(store, row->workspace, row->number, &step))))
            continue;
        /* It stands for the checkpoints before it that were thinned out. */
        if (record.is_directory && step.kind == KIND_CHECKPOINT && id_is_set(row->earlier))
            step.previous = row->earlier;
        TRY(add_entry(query, &record, &step, entries));
    }
    return 0;
}

static bool is_apply_of(const struct journal_entry *step, const struct workspace_record *record)
{
    return (step->kind == KIND_APPLY || step->kind == KIND_REVERT) &&
           step->time >= record->created && step->from && name_starts_ref(record->name, step->from);
}

/* Beside its workspace's, a history's first step would show the same import again. */
static int add_step(void *context, json_int_t number, const struct journal_entry *step)
{
    struct log_query *query = context;
    struct row row = {step->time, query->steps.count, NULL, query->record->id,
                      number,     query->earlier};
    query->earlier = step->snapshot;
    bool repeats = query->record->is_directory && step->kind == KIND_INIT && query->steps.count;
    return repeats || (query->applier && !is_apply_of(step, query->applier))
               ? 0
               : ARRAY_PUSH(&query->steps, row);
}

/* One more than are shown, to give the oldest its `earlier`. A filter may pass over any number. */
static size_t steps_to_read(const struct log_query *query)
{
    return *query->paths || query->applier || query->limit == SIZE_MAX ? SIZE_MAX
                                                                       : query->limit + 1;
}

static int add_journal(void *context, const struct workspace_record *record)
{
    struct log_query *query = context;
    query->record = record;
    query->earlier = (struct id){""};
    if (record->origin && !record->is_directory && !ids_contain(&query->roots, record->root))
        TRY(ARRAY_PUSH(&query->roots, record->root));
    TRY(journal_newest_each(query->caller->daemon->store,
                            (struct journal){record->id, record->steps}, steps_to_read(query),
                            add_step, query));
    if (query->applier)
        return 0;
    /* The step that led to its current snapshot may have expired. */
    TRY(*query->paths ? 0 : ARRAY_PUSH(&query->queue, record->current));
    return add_name(query, record->current, record->name, false);
}

static int add_histories(struct log_query *query)
{
    ARRAY_EACH (root, &query->roots) {
        AUTO_RECORD struct workspace_record history = {0};
        if (TRY(was_found(record_load(query->caller->daemon->store, history_id(*root), &history))))
            TRY(add_journal(query, &history));
    }
    return 0;
}

/* Of the origin's history, "." lists all steps, and a workspace's name only its own applies. */
static int add_named(struct log_query *query, const char *name)
{
    struct id id;
    AUTO_RECORD struct workspace_record record = {0};
    TRY(workspace_find(query->caller, name, &id));
    TRY(record_load(query->caller->daemon->store, id, &record));
    TRY(add_journal(query, &record));
    query->applier = workspace_find_in_origin(query->caller, name, &id) ? NULL : &record;
    int r = add_histories(query);
    query->applier = query->record = NULL;
    return r;
}

/* Describes a snapshot, and queues its parents. */
static int add_node(struct log_query *query, struct id id)
{
    struct store *store = query->caller->daemon->store;
    struct snapshot snapshot;
    int r = snapshot_load(store, id, &snapshot);
    if (r < 0)
        return ok_if_missing(r); /* collected with its workspace */
    AUTO_JSON json_t *parents = json_array();
    for (size_t i = 0; i < MAX_PARENTS && id_is_set(snapshot.parents[i]); i++) {
        TRY(json_push(parents, id_as_ref(snapshot.parents[i])));
        TRY(ARRAY_PUSH(&query->queue, snapshot.parents[i]));
    }
    struct snapshot_names names = names_of(query, id);
    return add_row(&query->nodes, snapshot.time,
                   json_pack("{s:o, s:O, s:s, s:o, s:s, s:o, s:o, s:b}", "snapshot", id_as_ref(id),
                             "parents", parents, "time", clock_text(snapshot.time).text,
                             "workspace", record_name_json(store, snapshot.workspace), "kind",
                             kind_names[snapshot.kind], "labels", share_list(names.labels), "heads",
                             share_list(names.heads), "removed", snapshot.removed));
}

static int add_graph(struct log_query *query, json_t *result)
{
    AUTO_MAP struct map seen = {0};
    for (size_t i = 0; i < query->queue.count; i++) {
        struct id id = query->queue.items[i];
        if (id_is_set(id) && !map_get(&seen, id_number(id)))
            TRY(map_set(&seen, id_number(id), 1) ?: add_node(query, id));
    }
    return json_put(result, "snapshots", newest_first(&query->nodes, query->limit));
}

int log_describe(const struct caller *caller, const struct log_request *request, json_t **out)
{
    struct store *store = caller->daemon->store;
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO(query_release) struct log_query query = {caller, request->paths, .limit = request->limit};
    TRY(labels_each(store, add_label, &query));
    TRY(request->workspace ? add_named(&query, request->workspace)
                           : records_each(store, add_journal, &query) ?: add_histories(&query));
    AUTO_JSON json_t *entries = json_array();
    TRY(describe_steps(&query, entries));
    *out = json_pack("{s:O}", "entries", entries);
    return request->graph ? add_graph(&query, *out) : 0;
}
