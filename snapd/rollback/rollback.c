#include "snapd/rollback/internal.h"

#include "fs/store/reserve.h"
#include "snapd/rollback/partial_save.h"
#include "snapd/rollback/target.h"
#include "snapd/up/restart.h"
#include "snapd/workspace/database_guard.h"

void rollback_release(struct rollback *rollback)
{
    tree_release(&rollback->source);
    workspace_closep(&rollback->workspace);
}

int rollback_settle_runs(struct rollback *rollback, enum live_runs runs)
{
    struct workspace *workspace = rollback->workspace;
    if (runs == RUNS_REFUSE)
        return runs_check_none(workspace, LIVE_RUNS_HINT, rollback->caller->error);
    int r = runs != RUNS_KEEP && workspace->runs ? workspace_save(workspace, NULL) : 0;
    TRY(is_for_lack_of_space(r) ? 0 : r); /* on a failing disk they would be ended for nothing */
    if (runs == RUNS_RESTART)
        TRY(reruns_collect(workspace, rollback->reruns));
    if (runs != RUNS_KEEP)
        runs_stop(workspace);
    return workspace->record.removed ? name_unknown(rollback->caller, workspace->record.name) : 0;
}

static int keep_replaced(struct rollback *rollback, const struct tree *tree,
                         const struct tree_state *saved)
{
    struct tree_state kept = *saved;
    TRY(rollback->unsaved ? save_partially(tree, saved, &kept) : 0);
    return step_keep(rollback->workspace, &kept, KIND_AUTO, &rollback->previous);
}

/* A mount goes with its mount point, so those of live runs are kept, as far as they can be. */
static int edit_under_runs(void *context, struct tree *tree, const struct tree_state *before)
{
    struct rollback *rollback = context;
    rollback->unsaved = !tree_is_at(tree, before);
    AUTO_TREE struct tree replaced;
    tree_clone(tree, &replaced);
    TRY(rollback->edit(context, tree, before));
    const struct snapshot *target = &rollback->target;
    if (rollback->whole)
        tree->growth = id_equal(target->workspace, rollback->workspace->id) ? target->growth : 0;
    TRY(database_guard_rewind(
        &(struct guarded_edit){rollback->workspace, &replaced, tree, rollback->caller->error}));
    TRY(keep_replaced(rollback, &replaced, before));
    for (const struct run *run = rollback->workspace->runs; run; run = run->next)
        if (layout_prepare(&run->layout, tree, &(struct error){0}) == -ENOMEM)
            return -ENOMEM;
    return 0;
}

/* Returns 1 if that took a new snapshot. */
static int reach_joint_target(const struct rollback *rollback, struct step *step)
{
    struct snapshot synced = {.removed = true};
    struct id id = rollback->joint->synced;
    step->record.current = rollback->target.id;
    TRY(id_is_set(id) ? ok_if_missing(snapshot_load(step->store, id, &synced)) : 0);
    if (synced.removed)
        return 0;
    TRY(step_merge(step, &rollback->target.state, &(struct merged){.from = id, .syncs = true}));
    return 1;
}

static int reach_target(void *context, struct step *step, const struct tree_state *after)
{
    const struct rollback *rollback = context;
    int reached = !rollback->whole  ? 0
                  : rollback->joint ? reach_joint_target(rollback, step)
                                    : rollback_target(step, &rollback->target);
    TRY(reached ?: step_reach(step, after));
    return 1;
}

static int conclude(const struct rollback *rollback, json_t **out)
{
    const struct workspace *workspace = rollback->workspace;
    TRY(store_sync(workspace->daemon->store));
    *out = json_pack("{s:s, s:o, s:o, s:b}", "workspace", workspace->record.name, "snapshot",
                     id_as_ref(workspace->record.current), "previous",
                     id_as_ref(rollback->previous), "unsaved", rollback->unsaved);
    return *out ? 0 : -ENOMEM;
}

int rollback_perform(struct rollback *rollback, volume_editor *edit, struct journal_entry entry,
                     json_t **out)
{
    struct tree_state after;
    rollback->edit = edit;
    entry.client = rollback->caller->client;
    struct step_edit change = {entry, edit_under_runs, reach_target, rollback, IF_FULL_GO_ON};
    TRY(step_perform(rollback->workspace, change, &after));
    int r = conclude(rollback, out);
    return r < 0 ? step_unrecorded(rollback->workspace, entry.kind, rollback->previous, r,
                                   rollback->caller->error)
                 : 0;
}

int rollback_start_again(const struct caller *caller, const struct reruns *reruns, int result,
                         json_t **out)
{
    AUTO_JSON json_t *rows = json_array();
    int r = restart_all(caller->daemon, reruns, rows);
    return result ?: r ?: json_put(*out, "restarted", STEAL(rows));
}
