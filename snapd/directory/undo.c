/*
 * `undo` of a step in the directory's history. With ".", the workspace's steps count too: the later
 * one is taken back, or both halves of a restore.
 */
#include "snapd/directory/directory.h"

#include "snapd/directory/rewind.h"
#include "snapd/rollback/undo_choice.h"
#include "snapd/rollback/undo_paths.h"
#include "snapd/workspace/history.h"

struct undo {
    struct rewind rewind;
    struct undo_selector selector;
    struct work work;
    struct drafts anchors; /* keep its snapshots, which may expire meanwhile */
};

static void undo_release(struct undo *undo)
{
    buf_free(&undo->rewind.command);
    work_release(&undo->work);
    drafts_release(&undo->anchors);
}

static int choose_step(const struct caller *caller, struct id workspace_id,
                       const struct undo_selector *selector, struct work *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, workspace_id, &workspace));
    return undo_choose(caller, workspace, selector, out);
}

static int graft_step_back(void *planned, struct graft *graft, const struct tree *before)
{
    return diff_trees(planned, graft->source, (struct tree_path){AREA_PROJECT, ""}, DIFF_LINKS_TOO,
                      database_graft_difference, &(struct whole_graft){graft, before});
}

/* An unfinished restore is no step yet. All that it meant to write goes back. */
static int plan_withdrawal(struct undo *undo, struct tree *tree, const struct tree_state *before)
{
    const struct origin *origin = undo->rewind.origin;
    struct daemon *daemon = origin->caller->daemon;
    AUTO_TREE struct tree planned = {0};
    struct tree_state start;
    TRY(snapshot_load_state(daemon->store, origin->record.rewind.before, &start));
    TRY(snapshot_open(daemon, origin->record.rewind.planned, &planned));
    undo->rewind.step.undone = kind_names[KIND_RESTORE];
    return grafting_edit(&(struct grafting){&start, graft_step_back, &planned}, tree, before);
}

/* Returns 1 if the step brought old times, which can go as they came since nothing has changed. */
static int can_reset(const struct undo *undo, const struct tree *present)
{
    const struct work *work = &undo->work;
    if (work->entry.kind != KIND_RESTORE || work->entry.paths.count ||
        undo->rewind.origin->record.excludes.count)
        return 0;
    return !TRY(diff_trees(&work->after, present, (struct tree_path){AREA_PROJECT, ""},
                           DIFF_CONTENT, diff_stop_at_first, NULL));
}

static int plan_undo(void *context, struct tree *tree, const struct tree_state *before)
{
    struct undo *undo = CONTAINER_OF(context, struct undo, rewind);
    const struct origin *origin = undo->rewind.origin;
    const struct caller *caller = origin->caller;
    const struct work *work = &undo->work;
    if (origin->record.rewind.kind == KIND_RESTORE)
        return plan_withdrawal(undo, tree, before);
    if (!TRY(can_reset(undo, tree)))
        return undo_revert_paths(work, tree, undo->selector.force || origin->record.rewind.command,
                                 caller->error);
    tree_reset(tree, &work->start.state);
    return 0;
}

enum halves {
    DIRECTORY_HALF = 1,
    WORKSPACE_HALF = 2,
};

/* Returns the halves to take back. If there is nothing, the workspace's undo says so. */
static int choose_halves(const struct caller *caller, struct undo *undo, bool both)
{
    const struct origin *origin = undo->rewind.origin;
    AUTO(work_release) struct work other = {0};
    if (origin->record.rewind.kind == KIND_RESTORE)
        return DIRECTORY_HALF;
    int r = choose_step(caller, history_id(origin->root), &undo->selector, &undo->work);
    if (!both || r != 0 || origin->record.rewind.command)
        return both && r == -ENOENT ? WORKSPACE_HALF : r ?: DIRECTORY_HALF;
    r = choose_step(caller, origin->root, &undo->selector, &other);
    if (r == 0 && other.entry.partner == undo->work.number)
        return DIRECTORY_HALF | WORKSPACE_HALF;
    return r != -ENOENT && other.entry.time > undo->work.entry.time ? WORKSPACE_HALF
                                                                    : DIRECTORY_HALF;
}

static int describe_step(const struct caller *caller, struct undo *undo)
{
    const struct work *work = &undo->work;
    AUTO_RECORD struct workspace_record history = {0};
    TRY(record_load(caller->daemon->store, history_id(undo->rewind.origin->root), &history));
    undo->rewind.step = (struct journal_entry){
        KIND_UNDO, .client = caller->client, .undoes = work->number,
        .passes = undo->selector.name || caller->client ? history.steps + 1 : work->number,
        .undone = kind_names[work->entry.kind]};
    return buf_printf(&undo->rewind.command, "snapfs undo %s", history.name);
}

static int choose(const struct caller *caller, struct undo *undo, const char *step, bool both)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    TRY(step ? undo_selector_parse(caller, step, &undo->selector) : 0);
    TRY(history_ensure(caller->daemon, undo->rewind.origin->root));
    int halves = TRY(choose_halves(caller, undo, both));
    *caller->error = (struct error){0};
    TRY(drafts_hold(&undo->anchors, &undo->work.start.state));
    TRY(drafts_hold(&undo->anchors, &undo->work.end));
    return describe_step(caller, undo) ?: halves;
}

int directory_undo(const struct caller *caller, struct id root, bool both,
                   const struct undo_request *request, struct progress *progress, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO(undo_release)
    struct undo undo = {.rewind = {&origin, progress, .plan = plan_undo},
                        .selector.force = request->force,
                        .anchors.daemon = caller->daemon};
    origin.may_be_gone = true;
    TRY(origin_open_id(caller, root, &origin));
    int halves = TRY(choose(caller, &undo, request->step, both));
    TRY(halves & WORKSPACE_HALF && halves & DIRECTORY_HALF
            ? directory_check_no_runs(caller, root, request->runs)
            : 0);
    TRY(halves & DIRECTORY_HALF ? rewind_perform(&undo.rewind) : 0);
    if (both && halves == DIRECTORY_HALF)
        directory_sync_if_possible(&origin);
    origin_unlock(&origin); /* stopping runs can take long */
    if (halves & WORKSPACE_HALF)
        TRY(rewind_explain_half(&undo.rewind, rollback_undo(caller, request, out)));
    if (!(halves & DIRECTORY_HALF))
        return 0;
    /* Until the next update, both have changed the same files, and any edit there would conflict.
     */
    if (halves & WORKSPACE_HALF)
        TRY(directory_refresh(caller, root, true, FRESH_IF_POSSIBLE, &(struct progress){0}));
    TRY(rewind_describe(&undo.rewind, out));
    TRY(json_put(*out, "undone", json_string(undo.rewind.step.undone)));
    TRY(work_report(&undo.work, *out));
    TRY(json_put(*out, "message", json_bytes(undo.work.entry.message)));
    return json_put(*out, "command", json_null())
               ?: json_put(*out, "changed", json_integer(undo.rewind.changed));
}
