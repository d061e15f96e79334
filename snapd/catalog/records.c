#include "snapd/catalog/records.h"

#include "fs/base/clock.h"
#include "fs/base/hex.h"
#include "snapd/catalog/snapshot_cache.h"

/* Workspaces and mounts */

/* clang-format off */
const struct schema workspace_record_schema = SCHEMA(struct workspace_record,
    FIELD(struct workspace_record, name),
    FIELD(struct workspace_record, origin, .flags = WRITE_NULL),
    FIELD(struct workspace_record, project),
    FIELD_OF_TYPE(struct workspace_record, config, &config_type),
    ID_FIELD(struct workspace_record, parent),
    ID_FIELD(struct workspace_record, root),
    ID_FIELD(struct workspace_record, base),
    ID_FIELD(struct workspace_record, current),
    FIELD(struct workspace_record, steps),
    FIELD(struct workspace_record, growth),
    FIELD(struct workspace_record, created),
    FIELD(struct workspace_record, base_time),
    FIELD(struct workspace_record, moved),
    FIELD(struct workspace_record, removed),
    FIELD(struct workspace_record, throwaway),
    FIELD(struct workspace_record, is_directory));

const struct schema mount_record_schema = SCHEMA(struct mount_record,
    FIELD(struct mount_record, path, .flags = WRITE_NULL),
    FIELD(struct mount_record, allow_other, .flags = WRITE_EMPTY),
    FIELD(struct mount_record, store),
    FIELD(struct mount_record, store_inode));
/* clang-format on */

int record_load(struct store *store, struct id id, struct workspace_record *out)
{
    int r = catalog_load(store, KEY_WORKSPACE(id), &workspace_record_schema, out);
    if (r == 0 && *out->name) {
        out->id = id;
        return 0;
    }
    record_release(out);
    return r ?: -EBADMSG;
}

int record_put(struct buf *batch, const struct workspace_record *record)
{
    return catalog_save(batch, KEY_WORKSPACE(record->id), &workspace_record_schema, record);
}

json_t *record_name_json(struct store *store, struct id id)
{
    AUTO_RECORD struct workspace_record record = {0};
    return json_bytes(id_is_set(id) && record_load(store, id, &record) == 0 ? record.name : NULL);
}

struct workspace_scan {
    struct store *store;
    workspace_visitor *visit;
    void *context;
};

static int visit_workspace(void *context, const char *name, void *id)
{
    (void)name;
    const struct workspace_scan *scan = context;
    AUTO_RECORD struct workspace_record record = {0};
    int r = record_load(scan->store, *(struct id *)id, &record);
    if (r == -ENOENT || record.removed)
        return 0; /* it has just been removed */
    return r ?: scan->visit(scan->context, &record);
}

int records_each(struct store *store, workspace_visitor *visit, void *context)
{
    return catalog_scan_ids(store, KEY_NAME(""), visit_workspace,
                            &(struct workspace_scan){store, visit, context});
}

/* Snapshots */

const char *const kind_names[] = {
    [KIND_NONE] = "",           [KIND_INIT] = "init",         [KIND_PULL] = "pull",
    [KIND_FORK] = "fork",       [KIND_SNAPSHOT] = "snapshot", [KIND_CHECKPOINT] = "checkpoint",
    [KIND_AUTO] = "auto",       [KIND_RUN] = "run",           [KIND_LINGER] = "linger",
    [KIND_RESTORE] = "restore", [KIND_UNDO] = "undo",         [KIND_MERGE] = "merge",
    [KIND_UPDATE] = "update",   [KIND_PATCH] = "patch",       [KIND_PROTECT] = "protect",
    [KIND_EDIT] = "edit",       [KIND_EXPLORE] = "explore",   [KIND_SYNC] = "sync",
    [KIND_APPLY] = "apply",     [KIND_REVERT] = "revert",     [KIND_ORIGIN] = "origin",
    [KIND_REPULL] = "repull",   [KIND_REMOTE] = "remote",     NULL};

/* A removed snapshot is stored with null for its state. */
struct stored_snapshot {
    struct snapshot snapshot;
    bool has_state;
};

static bool lacks_state(const struct field *field, const void *state)
{
    (void)field;
    return !CONTAINER_OF(state, struct stored_snapshot, snapshot.state)->has_state;
}

DECODER(decode_state)
{
    uint8_t bytes[TREE_STATE_SIZE];
    CONTAINER_OF(value, struct stored_snapshot, snapshot.state)->has_state = true;
    return json_is_string(json) && hex_read(json_string_value(json), bytes, sizeof(bytes))
               ? tree_state_decode(bytes, sizeof(bytes), value)
               : -EBADMSG;
}

ENCODER(encode_state)
{
    uint8_t bytes[TREE_STATE_SIZE];
    char text[2 * TREE_STATE_SIZE + 1];
    tree_state_encode(value, bytes);
    hex_write(bytes, sizeof(bytes), text);
    return json_bytes(text);
}

DECODER(decode_parents)
{
    for (size_t i = 0; i < MAX_PARENTS; i++)
        TRY(id_type.decode(field, json_array_get(json, i), only, (struct id *)value + i));
    return 0;
}

ENCODER(encode_parents)
{
    const struct id *parents = value;
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < MAX_PARENTS && (id_is_set(parents[i]) || field->flags & PAD_PARENTS);
         i++)
        if (json_push(list, id_json(parents[i])) < 0)
            return NULL;
    return STEAL(list);
}

static const struct field_type state_type = {decode_state, encode_state, .is_empty = lacks_state};
const struct field_type parents_type = {decode_parents, .encode = encode_parents};

/* clang-format off */
static const struct schema snapshot_schema = SCHEMA(struct stored_snapshot,
    FIELD_OF_TYPE(struct snapshot, state, &state_type, .flags = WRITE_NULL),
    FIELD_OF_TYPE(struct snapshot, parents, &parents_type, .flags = WRITE_EMPTY),
    ID_FIELD(struct snapshot, workspace),
    FIELD(struct snapshot, time),
    FIELD(struct snapshot, growth),
    ENUM_FIELD(struct snapshot, kind, kind_names),
    FIELD(struct snapshot, expired),
    ID_FIELD(struct snapshot, synced),
    ID_FIELD(struct snapshot, cancels),
    ID_FIELD(struct snapshot, place),
    ID_FIELD(struct snapshot, rules),
    FIELD(struct snapshot, partial),
    FIELD(struct snapshot, pushed));

const struct schema scope_schema = SCHEMA(struct scope,
    FIELD(struct scope, paths, .flags = WRITE_EMPTY),
    FIELD(struct scope, except, .flags = WRITE_EMPTY));

const struct schema taken_record_schema = SCHEMA(struct taken_record,
    ID_FIELD(struct taken_record, snapshot),
    FIELD(struct taken_record, time));
/* clang-format on */

static int snapshot_decode(struct id id, const char *text, size_t length, struct snapshot *out)
{
    if (snapshot_cache_find(id, text, length, out))
        return 0;
    struct stored_snapshot stored = {0};
    TRY(catalog_decode(text, length, &snapshot_schema, &stored));
    *out = stored.snapshot;
    out->id = id;
    out->removed = !stored.has_state;
    snapshot_cache_add(out, text, length);
    return 0;
}

int snapshot_load(struct store *store, struct id id, struct snapshot *out)
{
    AUTO_BUF struct buf text = {0};
    TRY(store_lookup(store, KEY_SNAPSHOT(id.text).text, &text));
    return snapshot_decode(id, text.data, text.length, out);
}

int snapshot_load_state(struct store *store, struct id id, struct tree_state *out)
{
    struct snapshot snapshot;
    TRY(snapshot_load(store, id, &snapshot));
    *out = snapshot.state;
    return snapshot.removed ? -ENOENT : 0;
}

int snapshot_put(struct buf *batch, const struct snapshot *snapshot)
{
    return catalog_save(batch, KEY_SNAPSHOT(snapshot->id.text), &snapshot_schema,
                        &(struct stored_snapshot){*snapshot, !snapshot->removed});
}

struct snapshot_scan {
    snapshot_visitor *visit;
    void *context;
};

static int visit_snapshot(void *context, const struct change *entry)
{
    const struct snapshot_scan *scan = context;
    struct snapshot snapshot;
    struct id id = id_parse(entry->key + strlen(KEY_SNAPSHOT("").text));
    TRY(snapshot_decode(id, entry->value, entry->length, &snapshot));
    return scan->visit(scan->context, &snapshot);
}

int snapshots_each(struct store *store, snapshot_visitor *visit, void *context)
{
    return store_scan(store, KEY_SNAPSHOT("").text, visit_snapshot,
                      &(struct snapshot_scan){visit, context});
}

bool snapshot_is_foreign(const struct snapshot *snapshot)
{
    return snapshot->kind == KIND_PULL || snapshot->kind == KIND_REPULL ||
           snapshot->kind == KIND_REMOTE;
}

int snapshot_put_merge(struct buf *batch, struct snapshot *snapshot, const struct scope *scope)
{
    snapshot->partial = !scope_is_whole(scope);
    if (snapshot->partial)
        TRY(catalog_save(batch, KEY_SCOPE(snapshot->id), &scope_schema, scope));
    return snapshot_put(batch, snapshot);
}

int snapshot_put_taken(struct buf *batch, struct id workspace, struct id snapshot)
{
    return catalog_save(batch, KEY_TAKEN(workspace, snapshot), &taken_record_schema,
                        &(struct taken_record){snapshot, clock_wall()});
}

int snapshot_put_left_out(struct buf *batch, struct id snapshot, const struct strings *paths)
{
    return paths->count ? catalog_put_strings(batch, KEY_LEFT_OUT(snapshot), paths) : 0;
}

int snapshot_list_left_out(struct store *store, struct id snapshot, struct strings *paths)
{
    return ok_if_missing(catalog_get_strings(store, KEY_LEFT_OUT(snapshot), paths));
}

int snapshots_have_left_out(struct store *store)
{
    AUTO_STRINGS struct strings ids = {0};
    return catalog_list_keys(store, KEY_LEFT_OUT((struct id){""}), &ids) ?: ids.count > 0;
}

/* Labels */

struct label_scan {
    label_visitor *visit;
    void *context;
};

static int visit_label(void *context, const char *key, void *snapshot)
{
    const struct label_scan *scan = context;
    if (strlen(key) <= ID_LENGTH)
        return 0;
    struct label label = {.name = key + ID_LENGTH + 1, .snapshot = *(struct id *)snapshot};
    memcpy(label.workspace.text, key, ID_LENGTH);
    return scan->visit(scan->context, &label);
}

int labels_each(struct store *store, label_visitor *visit, void *context)
{
    return catalog_scan_ids(store, KEY_ALL_LABELS, visit_label,
                            &(struct label_scan){visit, context});
}
