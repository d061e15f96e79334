#include "snapd/gc/remove.h"

#include "snapd/runs/mounts.h"
#include "snapd/runs/run.h"
#include "snapd/workspace/create.h"
#include "snapd/workspace/refs.h"

static int remove_workspace(const struct caller *caller, struct id id,
                            struct remove_options options, json_t *removed)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (!TRY(was_found(workspace_open_id(caller->daemon, id, &workspace))))
        return 0; /* named twice */
    TRY(mounts_unpin(workspace, options.force, caller->error));
    int unsaved = TRY(workspace_retire(workspace, options.discard));
    return json_push(removed, json_pack("{s:s, s:o, s:o*}", "workspace", workspace->record.name,
                                        "snapshot", id_as_ref(workspace->record.current), "unsaved",
                                        unsaved ? json_true() : NULL));
}

/* What one request is going to remove. */
struct removal {
    const struct caller *caller;
    struct ids workspaces, snapshots;
    struct buf batch; /* for the snapshots and their labels */
};

static void removal_release(struct removal *removal)
{
    ARRAY_FREE(&removal->workspaces);
    ARRAY_FREE(&removal->snapshots);
    buf_free(&removal->batch);
}

static int check_not_base(void *context, const struct workspace_record *record)
{
    const struct removal *removal = context;
    if (!ids_contain(&removal->snapshots, record->base) ||
        ids_contain(&removal->workspaces, record->id))
        return 0;
    return FAIL_HINT(removal->caller->error, -EBUSY, "remove that workspace first",
                     "@%s is the base of %s", record->base.text, record->name);
}

static int drop_label(void *context, const struct label *label)
{
    struct removal *removal = context;
    return ids_contain(&removal->snapshots, label->snapshot)
               ? catalog_delete(&removal->batch, KEY_LABEL(label->workspace, label->name))
               : 0;
}

static int remove_snapshots(struct removal *removal, json_t *removed)
{
    struct daemon *daemon = removal->caller->daemon;
    GUARD_EXCLUSIVE(&daemon->removal_lock);
    TRY(records_each(daemon->store, check_not_base, removal));
    TRY(labels_each(daemon->store, drop_label, removal));
    ARRAY_EACH (id, &removal->snapshots) {
        struct snapshot snapshot;
        int r = snapshot_load(daemon->store, *id, &snapshot);
        if (r == -ENOENT)
            continue; /* collected just now */
        TRY(r);
        snapshot.removed = true;
        TRY(snapshot_put(&removal->batch, &snapshot));
        TRY(json_push(removed, json_pack("{s:n, s:o}", "workspace", "snapshot", id_as_ref(*id))));
    }
    return store_apply(daemon->store, &removal->batch);
}

static int add_target(struct removal *removal, const char *target, bool force)
{
    const struct caller *caller = removal->caller;
    if (strchr(target, '@')) {
        GUARD_SHARED(&caller->daemon->removal_lock);
        struct snapshot snapshot;
        struct id through;
        TRY(ref_snapshot(caller, target, &snapshot, &through));
        return ARRAY_PUSH(&removal->snapshots, snapshot.id);
    }
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, target, &workspace));
    if (!force)
        TRY(runs_check_none(workspace, "wait for them, or add --force to stop them",
                            caller->error));
    return ARRAY_PUSH(&removal->workspaces, workspace->id);
}

static int vacate(const struct caller *caller, struct id id, bool force)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, id, &workspace));
    return mounts_vacate(workspace, force, caller->error);
}

static void put_back(struct daemon *daemon, struct id id)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (workspace_open_id(daemon, id, &workspace) == 0 && workspace->pinned)
        mounts_ensure(workspace, &(struct error){0});
}

/* Only an attempt shows whether a mount is in use, so all are unmounted before any is removed. */
static int vacate_all(const struct removal *removal, bool force)
{
    int r = 0;
    ARRAY_EACH (id, &removal->workspaces)
        r = r ?: vacate(removal->caller, *id, force);
    if (r < 0)
        ARRAY_EACH (id, &removal->workspaces)
            put_back(removal->caller->daemon, *id);
    return r;
}

int remove_targets(const struct caller *caller, char *const *targets, struct remove_options options,
                   json_t *removed)
{
    AUTO(removal_release) struct removal removal = {.caller = caller};
    for (; *targets; targets++)
        TRY(add_target(&removal, *targets, options.force));
    if (removal.snapshots.count)
        TRY(records_each(caller->daemon->store, check_not_base, &removal));
    TRY(vacate_all(&removal, options.force));
    ARRAY_EACH (id, &removal.workspaces)
        TRY(remove_workspace(caller, *id, options, removed));
    if (removal.snapshots.count)
        TRY(remove_snapshots(&removal, removed));
    return store_sync(caller->daemon->store);
}
