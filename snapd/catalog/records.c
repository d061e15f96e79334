#include "snapd/catalog/records.h"

#include "fs/base/clock.h"
#include "fs/base/hex.h"

#include <stdio.h>

static const char *id_if_set(const struct id *id)
{
    return id_is_set(*id) ? id->text : NULL;
}

int record_load(struct store *store, struct id id, struct workspace_record *out)
{
    AUTO_JSON json_t *json = NULL;
    TRY(catalog_get(store, KEY_WORKSPACE(id), &json));
    return record_from_json(id, json, out);
}

json_t *record_name_json(struct store *store, struct id id)
{
    AUTO_RECORD struct workspace_record record = {0};
    return json_bytes(id_is_set(id) && record_load(store, id, &record) == 0 ? record.name : NULL);
}

int record_from_json(struct id id, const json_t *json, struct workspace_record *out)
{
    if (!json_text(json, "name") ||
        !(json_text(json, "origin") || json_is_null(json_object_get(json, "origin"))))
        return -EBADMSG;
    *out = (struct workspace_record){
        .id = id,
        .origin = json_incref(json_object_get(json, "origin")),
        .project = json_incref(json_object_get(json, "project")),
        .parent = id_parse(json_text(json, "parent")),
        .root = id_parse(json_text(json, "root")),
        .base = id_parse(json_text(json, "base")),
        .current = id_parse(json_text(json, "current")),
        .steps = json_number(json, "steps"),
        .created = json_number(json, "created"),
        .base_time = json_number(json, "base_time"),
        .moved = json_number(json, "moved"),
        .removed = json_number(json, "removed"),
        .throwaway = json_flag(json, "throwaway"),
    };
    snprintf(out->name, sizeof(out->name), "%s", json_text(json, "name"));
    const json_t *config = json_object_get(json, "config");
    return config ? config_type.decode(NULL, config, 0, &out->config) : 0;
}

int record_put(struct buf *batch, const struct workspace_record *record)
{
    return catalog_put(
        batch, KEY_WORKSPACE(record->id),
        json_pack("{s:s, s:O, s:O*, s:o*, s:o, s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:s?, s:o*}",
                  "name", record->name, "origin", record->origin, "project", record->project,
                  "config", record->config ? config_type.encode(NULL, &record->config, 0) : NULL,
                  "parent", id_json(record->parent), "base", id_json(record->base), "current",
                  id_json(record->current), "steps", record->steps, "created", record->created,
                  "base_time", record->base_time, "moved", record->moved, "removed",
                  record->removed, "root", id_if_set(&record->root), "throwaway",
                  record->throwaway ? json_true() : NULL));
}

void record_copy(const struct workspace_record *record, struct workspace_record *out)
{
    *out = *record;
    json_incref(out->origin);
    json_incref(out->project);
    config_hold(out->config);
}

void record_release(struct workspace_record *record)
{
    json_decref(STEAL(record->origin));
    json_decref(STEAL(record->project));
    config_release(STEAL(record->config));
}

int records_each(struct store *store,
                 int (*visit)(void *context, const struct workspace_record *record), void *context)
{
    AUTO_JSON json_t *names = NULL;
    TRY(catalog_list(store, KEY_NAME(""), &names));
    const char *name;
    json_t *id;
    json_object_foreach (names, name, id) {
        AUTO_RECORD struct workspace_record record = {0};
        int r = record_load(store, id_parse(json_string_value(id)), &record);
        if (r == -ENOENT || record.removed)
            continue; /* it has just gone */
        if (r < 0 || (r = visit(context, &record)) != 0)
            return r;
    }
    return 0;
}

static json_t *state_json(const struct tree_state *state)
{
    uint8_t bytes[TREE_STATE_SIZE];
    char text[2 * TREE_STATE_SIZE + 1];
    tree_state_encode(state, bytes);
    hex_write(bytes, sizeof(bytes), text);
    return json_string(text);
}

static int parse_state(const char *text, struct tree_state *out)
{
    uint8_t bytes[TREE_STATE_SIZE];
    return hex_read(text, bytes, sizeof(bytes)) ? tree_state_decode(bytes, sizeof(bytes), out)
                                                : -EBADMSG;
}

static int snapshot_parse(struct id id, const json_t *json, struct snapshot *out)
{
    struct snapshot snapshot = {
        .id = id,
        .synced = id_parse(json_text(json, "synced")),
        .cancels = id_parse(json_text(json, "cancels")),
        .place = id_parse(json_text(json, "place")),
        .rules = id_parse(json_text(json, "rules")),
        .partial = json_flag(json, "partial"),
        .workspace = id_parse(json_text(json, "workspace")),
        .time = json_number(json, "time"),
        .pushed = json_number(json, "pushed"),
        .removed = !json_text(json, "state"),
        .expired = json_flag(json, "expired"),
    };
    snprintf(snapshot.kind, sizeof(snapshot.kind), "%s", json_text(json, "kind") ?: "");
    for (size_t i = 0; i < MAX_PARENTS; i++)
        snapshot.parents[i] =
            id_parse(json_string_value(json_array_get(json_object_get(json, "parents"), i)));
    if (!snapshot.removed)
        TRY(parse_state(json_text(json, "state"), &snapshot.state));
    *out = snapshot;
    return 0;
}

int snapshot_load(struct store *store, struct id id, struct snapshot *out)
{
    AUTO_JSON json_t *json = NULL;
    TRY(catalog_get(store, KEY_SNAPSHOT(id.text), &json));
    return snapshot_parse(id, json, out);
}

struct snapshot_scan {
    int (*visit)(void *context, const struct snapshot *snapshot);
    void *context;
};

static int pass_snapshot(void *context, const char *key, json_t *json)
{
    const struct snapshot_scan *scan = context;
    struct snapshot snapshot;
    TRY(snapshot_parse(id_parse(key), json, &snapshot));
    return scan->visit(scan->context, &snapshot);
}

int snapshots_each(struct store *store,
                   int (*visit)(void *context, const struct snapshot *snapshot), void *context)
{
    return catalog_each(store, KEY_SNAPSHOT(""), pass_snapshot,
                        &(struct snapshot_scan){visit, context});
}

int snapshot_put(struct buf *batch, const struct snapshot *snapshot)
{
    AUTO_JSON json_t *parents = json_array();
    for (size_t i = 0; i < MAX_PARENTS && id_is_set(snapshot->parents[i]); i++)
        TRY(json_push(parents, id_json(snapshot->parents[i])));
    return catalog_put(
        batch, KEY_SNAPSHOT(snapshot->id.text),
        json_pack("{s:o, s:O, s:o, s:I, s:s, s:o*, s:s?, s:s?, s:s*, s:s*, s:o*, s:o*}", "state",
                  snapshot->removed ? json_null() : state_json(&snapshot->state), "parents",
                  parents, "workspace", id_json(snapshot->workspace), "time", snapshot->time,
                  "kind", snapshot->kind, "expired", snapshot->expired ? json_true() : NULL,
                  "synced", id_if_set(&snapshot->synced), "cancels", id_if_set(&snapshot->cancels),
                  "place", id_if_set(&snapshot->place), "rules", id_if_set(&snapshot->rules),
                  "partial", snapshot->partial ? json_true() : NULL, "pushed",
                  snapshot->pushed ? json_integer(snapshot->pushed) : NULL));
}

bool snapshot_is_foreign(const struct snapshot *snapshot)
{
    return strcmp(snapshot->kind, KIND_PULL) == 0 || strcmp(snapshot->kind, KIND_REPULL) == 0 ||
           strcmp(snapshot->kind, KIND_REMOTE) == 0;
}

int snapshot_put_taken(struct buf *batch, struct id workspace, struct id snapshot)
{
    return catalog_put(
        batch, KEY_TAKEN(workspace, snapshot),
        json_pack("{s:o, s:I}", "snapshot", id_json(snapshot), "time", (json_int_t)clock_wall()));
}

int snapshot_put_left_out(struct buf *batch, struct id snapshot, const struct strings *paths)
{
    return paths->count
               ? catalog_put(batch, KEY_LEFT_OUT(snapshot), json_from_strings(strings_array(paths)))
               : 0;
}

static int stop_at_first(void *context, const char *key, json_t *record)
{
    (void)context;
    (void)key;
    (void)record;
    return 1;
}

int snapshots_have_left_out(struct store *store)
{
    return catalog_each(store, KEY_LEFT_OUT((struct id){""}), stop_at_first, NULL);
}

int snapshot_list_left_out(struct store *store, struct id snapshot, struct strings *paths)
{
    AUTO_JSON json_t *list = NULL;
    int r = catalog_get(store, KEY_LEFT_OUT(snapshot), &list);
    return r == -ENOENT ? 0 : r ?: json_to_strings(list, paths);
}

int snapshot_put_merge(struct buf *batch, struct snapshot *snapshot, struct scope scope)
{
    snapshot->partial = *scope.paths || *scope.except;
    if (snapshot->partial)
        TRY(catalog_put(batch, KEY_SCOPE(snapshot->id),
                        json_pack("{s:o, s:o}", "paths", json_from_strings(scope.paths), "except",
                                  json_from_strings(scope.except))));
    return snapshot_put(batch, snapshot);
}
