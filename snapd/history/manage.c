#include "snapd/history/manage.h"

#include "fs/base/clock.h"
#include "snapd/history/mounts.h"
#include "snapd/history/options.h"
#include "snapd/history/refs.h"
#include "snapd/history/run.h"
#include "snapd/history/step.h"

enum {
    MESSAGE_MAX = 64 * 1024
};

/* Gives 1 if the label is new to this snapshot. */
static int add_label(struct step *step, const struct snapshot_request *request, struct error *error)
{
    struct catalog_key key = KEY_LABEL(step->record.id, request->label);
    struct id taken;
    int r = catalog_get_id(step->store, key, &taken);
    TRY(r == -ENOENT ? 0 : r);
    if (r == 0 && id_equal(taken, step->record.current))
        return 0;
    if (r == 0 && !request->force)
        return FAIL_HINT(error, -EEXIST, "choose another label, or add --force to move it",
                         "%s@%s already names @%s", step->record.name, request->label, taken.text);
    TRY(json_put(step->details, "label", json_bytes(request->label)));
    return catalog_put(&step->batch, key, id_json(step->record.current)) ?: 1;
}

/* One that the user took does not expire by itself. Gives 1 if it was not taken before. */
static int note_taken(struct step *step)
{
    struct catalog_key key = KEY_TAKEN(step->record.id, step->record.current);
    AUTO_JSON json_t *known = NULL;
    int r = catalog_get(step->store, key, &known);
    if (r != -ENOENT)
        return r;
    return catalog_put(&step->batch, key,
                       json_pack("{s:o, s:I}", "snapshot", id_json(step->record.current), "time",
                                 (json_int_t)clock_wall()))
               ?: 1;
}

int manage_snapshot(struct workspace *workspace, const struct snapshot_request *request,
                    struct error *error)
{
    if (request->label)
        TRY(label_check(request->label, error));
    if (request->message && strlen(request->message) > MESSAGE_MAX)
        return FAIL(error, -E2BIG, "the message is longer than %d bytes", MESSAGE_MAX);
    struct tree_state state;
    TRY(workspace_save(workspace, &state));
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, "snapshot");
    TRY(step_reach(&step, &state));
    int labelled = request->label ? add_label(&step, request, error) : 0;
    TRY(labelled);
    if (request->message)
        TRY(json_put(step.details, "message", json_bytes(request->message)));
    int taken = note_taken(&step);
    TRY(taken);
    if (taken || labelled || request->message)
        TRY(step_commit(&step, workspace));
    return store_sync(step.store);
}

/* Stores a changed copy of the workspace's record along with `batch`, and adopts it. */
static int replace_record(struct workspace *workspace, const struct workspace_record *record,
                          struct buf *batch)
{
    TRY(record_put(batch, record));
    TRY(store_apply(workspace->history->store, batch));
    record_release(&workspace->record);
    record_copy(record, &workspace->record);
    return 0;
}

int manage_config(struct workspace *workspace, json_t *request, bool reset, struct error *error)
{
    AUTO_RECORD struct workspace_record record;
    record_copy(&workspace->record, &record);
    AUTO_JSON json_t *old = STEAL(record.config);
    TRY(options_merge(reset ? NULL : old, request, &record.config, error));
    if (old ? json_equal(old, record.config) : json_object_size(record.config) == 0)
        return 0;
    AUTO_BUF struct buf batch = {0};
    TRY(replace_record(workspace, &record, &batch));
    return store_sync(workspace->history->store);
}

/* Its snapshots stay until a collection, so a removal by mistake can be taken back by forking the
 * last of them. */
static int remove_workspace(const struct caller *caller, struct id id, bool force, json_t *removed)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = workspace_open_id(caller->history, id, &workspace);
    if (r < 0)
        return r == -ENOENT ? 0 : r; /* named twice */
    TRY(mounts_unpin(workspace, force, caller->error));
    struct id last = workspace->record.current;
    step_snapshot(workspace, "auto", &last); /* damage must not prevent a removal */
    volume_close(STEAL(workspace->volume));

    AUTO_RECORD struct workspace_record record;
    record_copy(&workspace->record, &record);
    record.removed = clock_wall();
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_delete(&batch, KEY_NAME(record.name)));
    TRY(catalog_delete(&batch, KEY_HEAD(id)));
    TRY(replace_record(workspace, &record, &batch));
    return json_push(
        removed, json_pack("{s:s, s:o}", "workspace", record.name, "snapshot", id_as_ref(last)));
}

/* What one request is going to remove. */
struct removal {
    const struct caller *caller;
    struct buf workspaces, snapshots; /* of struct id */
};

static void removal_release(struct removal *removal)
{
    buf_free(&removal->workspaces);
    buf_free(&removal->snapshots);
}

static bool contains(const struct buf *ids, struct id wanted)
{
    BUF_EACH (struct id, id, ids)
        if (id_equal(*id, wanted))
            return true;
    return false;
}

static int check_not_base(void *context, const struct workspace_record *record)
{
    const struct removal *removal = context;
    if (!contains(&removal->snapshots, record->base) || contains(&removal->workspaces, record->id))
        return 0;
    return FAIL_HINT(removal->caller->error, -EBUSY, "remove that workspace first",
                     "@%s is the base of %s", record->base.text, record->name);
}

static int drop_labels(struct store *store, const struct buf *snapshots, struct buf *batch)
{
    AUTO_JSON json_t *labels = NULL;
    TRY(catalog_list(store, KEY_ALL_LABELS, &labels));
    const char *key;
    json_t *target;
    json_object_foreach (labels, key, target)
        if (contains(snapshots, id_parse(json_string_value(target))))
            TRY(catalog_delete(batch, catalog_key("%s%s", KEY_ALL_LABELS.text, key)));
    return 0;
}

static int remove_snapshots(struct removal *removal, json_t *removed)
{
    struct history *history = removal->caller->history;
    GUARD_EXCLUSIVE(&history->removal_lock);
    TRY(records_each(history->store, check_not_base, removal));
    AUTO_BUF struct buf batch = {0};
    TRY(drop_labels(history->store, &removal->snapshots, &batch));
    BUF_EACH (struct id, id, &removal->snapshots) {
        struct snapshot snapshot;
        int r = snapshot_load(history->store, *id, &snapshot);
        if (r == -ENOENT)
            continue; /* collected just now */
        TRY(r);
        snapshot.removed = true;
        TRY(snapshot_put(&batch, &snapshot));
        TRY(json_push(removed, json_pack("{s:n, s:o}", "workspace", "snapshot", id_as_ref(*id))));
    }
    return store_apply(history->store, &batch);
}

static int add_target(struct removal *removal, const char *target, bool force)
{
    const struct caller *caller = removal->caller;
    if (strchr(target, '@')) {
        GUARD_SHARED(&caller->history->removal_lock);
        struct snapshot snapshot;
        struct id through;
        TRY(ref_snapshot(caller, target, &snapshot, &through));
        return buf_add(&removal->snapshots, &snapshot.id, sizeof(snapshot.id));
    }
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, target, &workspace));
    if (!force)
        TRY(runs_check_none(workspace, "wait for them, or add --force to end them", caller->error));
    return buf_add(&removal->workspaces, &workspace->id, sizeof(workspace->id));
}

static int vacate(const struct caller *caller, struct id id, bool force)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->history, id, &workspace));
    return mounts_vacate(workspace, force, caller->error);
}

static void put_back(struct history *history, struct id id)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (workspace_open_id(history, id, &workspace) == 0 && workspace->pinned)
        mounts_ensure(workspace, &(struct error){0});
}

/* Only an attempt shows whether a mount is in use, so all are unmounted before any is removed. */
static int vacate_all(const struct removal *removal, bool force)
{
    int r = 0;
    BUF_EACH (struct id, id, &removal->workspaces)
        r = r ?: vacate(removal->caller, *id, force);
    if (r < 0)
        BUF_EACH (struct id, id, &removal->workspaces)
            put_back(removal->caller->history, *id);
    return r;
}

int manage_remove(const struct caller *caller, char *const *targets, bool force, json_t *removed)
{
    AUTO(removal_release) struct removal removal = {.caller = caller};
    for (; *targets; targets++)
        TRY(add_target(&removal, *targets, force));
    if (removal.snapshots.length)
        TRY(records_each(caller->history->store, check_not_base, &removal));
    TRY(vacate_all(&removal, force));
    BUF_EACH (struct id, id, &removal.workspaces)
        TRY(remove_workspace(caller, *id, force, removed));
    if (removal.snapshots.length)
        TRY(remove_snapshots(&removal, removed));
    return store_sync(caller->history->store);
}
