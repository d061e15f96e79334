#include "snapd/manage/rewinding.h"

#include "fs/store/reserve.h"
#include "snapd/history/database_guard.h"
#include "snapd/history/withdraw.h"
#include "snapd/manage/salvage.h"

void rewind_release(struct rewind *rewind)
{
    tree_release(&rewind->source);
    workspace_closep(&rewind->workspace);
}

int rewind_settle_runs(struct rewind *rewind, enum live_runs runs)
{
    struct workspace *workspace = rewind->workspace;
    if (runs == RUNS_REFUSE)
        return runs_check_none(workspace,
                               "add --stop to end them first, --restart to start the detached ones "
                               "again too, or --live to go ahead under them",
                               rewind->caller->error);
    int r = runs != RUNS_KEEP && workspace->runs ? workspace_save(workspace, NULL) : 0;
    TRY(is_for_lack_of_space(r) ? 0 : r); /* on a failing disk they would be ended for nothing */
    if (runs == RUNS_RESTART)
        TRY(revivals_note(workspace, rewind->revivals));
    if (runs != RUNS_KEEP)
        runs_stop(workspace);
    return workspace->record.removed ? name_unknown(rewind->caller, workspace->record.name) : 0;
}

static int keep_replaced(struct rewind *rewind, const struct tree *tree,
                         const struct tree_state *saved)
{
    struct tree_state kept = *saved;
    TRY(rewind->unsaved ? salvage(tree, saved, &kept) : 0);
    return step_keep(rewind->workspace, &kept, "auto", &rewind->previous);
}

/* A mount goes with its mount point, so those of live runs are kept, as far as they can be. */
static int edit_under_runs(void *context, struct tree *tree, const struct tree_state *before)
{
    struct rewind *rewind = context;
    rewind->unsaved = !tree_is_at(tree, before);
    AUTO_TREE struct tree replaced;
    tree_clone(tree, &replaced);
    TRY(rewind->edit(context, tree, before));
    TRY(database_guard_rewind(
        &(struct guarded_edit){rewind->workspace, &replaced, tree, rewind->caller->error}));
    TRY(keep_replaced(rewind, &replaced, before));
    for (const struct run *run = rewind->workspace->runs; run; run = run->next)
        if (layout_prepare(&run->layout, tree, &(struct error){0}) == -ENOMEM)
            return -ENOMEM;
    return 0;
}

static int journal(const struct rewind *rewind, const struct tree_state *after, const char *kind,
                   json_t *details, json_t **out)
{
    struct workspace *workspace = rewind->workspace;
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, kind);
    if (rewind->whole)
        TRY(rewind_target(&step, &rewind->target));
    TRY(step_reach(&step, after));
    if (json_object_update(step.details, details) < 0)
        return -ENOMEM;
    TRY(step_sign(step.details, rewind->caller));
    TRY(step_commit(&step, workspace));
    TRY(store_sync(step.store));
    *out = json_pack("{s:s, s:o, s:o, s:b}", "workspace", workspace->record.name, "snapshot",
                     id_as_ref(step.record.current), "previous", id_as_ref(rewind->previous),
                     "unsaved", rewind->unsaved);
    return *out ? 0 : -ENOMEM;
}

/* The step begins after the edit, which may itself add a snapshot to the journal. */
int rewind_perform(struct rewind *rewind, volume_editor *edit, const char *kind, json_t *details,
                   json_t **out)
{
    struct tree_state after;
    rewind->edit = edit;
    struct workspace_edit change = {edit_under_runs, rewind, true, IF_FULL_GO_ON};
    TRY(details ? workspace_perform(rewind->workspace, change, &after) : -ENOMEM);
    int r = journal(rewind, &after, kind, details, out);
    return r < 0 ? step_unrecorded(rewind->workspace, kind, rewind->previous, r,
                                   rewind->caller->error)
                 : 0;
}

int rewind_start_again(const struct caller *caller, const struct buf *revivals, int result,
                       json_t **out)
{
    AUTO_JSON json_t *rows = json_array();
    int r = revivals_start(caller->history, revivals, rows);
    return result ?: r ?: json_put(*out, "restarted", STEAL(rows));
}
