/*
 * Undo chooses a step (undo_choice.c), tells its work from that of others (undo_work.c), and
 * reverts its paths alone (undo_paths.c).
 */
#include "snapd/rollback/internal.h"

#include "snapd/rollback/undo_choice.h"
#include "snapd/rollback/undo_paths.h"
#include "snapd/workspace/step.h"

struct undo {
    struct rollback rollback;
    struct undo_selector selector;
    enum live_runs runs;
    struct work work;
};

static void undo_release(struct undo *undo)
{
    work_release(&undo->work);
    rollback_release(&undo->rollback);
}

/* If nobody else has written during the step or since, the times can go back too. */
static int edit_undo(void *context, struct tree *tree, const struct tree_state *before)
{
    struct undo *undo = CONTAINER_OF(context, struct undo, rollback);
    struct rollback *rollback = &undo->rollback;
    const struct work *work = &undo->work;
    rollback->target = work->start;
    rollback->whole =
        work->alone && !rollback->unsaved && tree_state_same_files(before, &work->end);
    if (!rollback->whole)
        return undo_revert_paths(work, tree, undo->selector.force, rollback->caller->error);
    tree_reset(tree, &work->start.state);
    return 0;
}

/* Restore is named first: a database does not survive the loss of some of its writes. */
static int check_told_apart(const struct undo *undo)
{
    if (undo->selector.force || !work_is_unmarked(&undo->work) || !undo->work.entry.overlapped)
        return 0;
    struct error *error = undo->rollback.caller->error;
    const char *run = undo->work.name.text;
    error_format(error, 0, "another writer overlapped %s, so their changes cannot be told apart",
                 run);
    error_hint(error,
               "\"snapfs restore %s %s@before\" reverts everything, which a database needs; "
               "--force undoes what both changed meanwhile",
               undo->rollback.workspace->record.name, run);
    return -ENOTEMPTY;
}

/* A run that began after the step, and is to be ended for good, may be what the user means. */
static int check_no_later_run(const struct undo *undo)
{
    struct workspace *workspace = undo->rollback.workspace;
    if (undo->selector.name || undo->runs == RUNS_KEEP)
        return 0;
    for (const struct run *run = workspace->runs; run; run = run->next) {
        struct author_status status;
        authors_status(volume_authors(workspace->volume), run->number, &status);
        if (status.wrote && !run->ended && !(undo->runs == RUNS_RESTART && run->detached) &&
            run->record.began >= undo->work.number &&
            undo_is_callers(undo->rollback.caller, run->record.client))
            return FAIL_HINT(undo->rollback.caller->error, -ENOTEMPTY,
                             "kill it, and undo reverts it first; --force skips it",
                             "r%lld began after %s, and has changed files", run->number,
                             undo->work.name.text);
    }
    return 0;
}

/* So that no run is ended for an undo that would then be refused. */
static int check_under_runs(const struct undo *undo)
{
    AUTO_TREE struct tree present = {0};
    if (!undo->rollback.workspace->runs || undo->selector.force)
        return 0;
    TRY(workspace_view(undo->rollback.workspace, &present));
    return check_no_later_run(undo)
               ?: undo_check_paths(&undo->work, &present, undo->rollback.caller->error);
}

/* A run that is named has no step until it has ended. */
static int settle_runs_first(struct undo *undo)
{
    const struct run *named = runs_find(undo->rollback.workspace, undo->selector.run);
    bool running = named && !named->ended;
    if (running && undo->runs == RUNS_KEEP)
        return FAIL_HINT(undo->rollback.caller->error, -EBUSY, "kill it first",
                         "r%lld is still running", named->number);
    return running || undo->runs == RUNS_REFUSE ? rollback_settle_runs(&undo->rollback, undo->runs)
                                                : 0;
}

/*
 * The step is chosen and checked before runs are stopped, as each then becomes a step of its own.
 * Gives the first of the steps that a later undo is to pass over.
 */
static int choose_and_settle(struct undo *undo, json_int_t *passes)
{
    const struct caller *caller = undo->rollback.caller;
    struct workspace *workspace = undo->rollback.workspace;
    TRY(settle_runs_first(undo));
    TRY(undo_choose(caller, workspace, &undo->selector, &undo->work));
    TRY(check_told_apart(undo) ?: check_under_runs(undo));
    *passes =
        undo->selector.name || caller->client ? workspace->record.steps + 1 : undo->work.number;
    if (!workspace->runs || undo->runs == RUNS_KEEP)
        return 0;
    TRY(rollback_settle_runs(&undo->rollback, undo->runs));
    undo->selector.number = undo->work.number; /* what it left running may have written since */
    return undo_choose(caller, workspace, &undo->selector, &undo->work);
}

/* The command and the count tell the user what was undone, even if the project shows no change. */
static int describe_undone(const struct work *work, const char *name, json_t *result)
{
    const struct run_record *run = &work->record;
    TRY(json_put(result, "command", work->has_record ? json_strings(&run->command) : json_null()));
    TRY(json_put(result, "changed",
                 run->changed.is_set ? json_integer(run->changed.value) : json_null()));
    return json_put(result, "undone", json_bytes(name)) ?: work_report(work, result);
}

static int undo_step(const struct caller *caller, const struct undo_request *request,
                     struct reruns *reruns, json_t **out)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO(undo_release)
    struct undo undo = {.rollback = {.caller = caller, .reruns = reruns},
                        .selector.force = request->force,
                        .runs = request->runs};
    json_int_t passes = 0;
    TRY(request->step ? undo_selector_parse(caller, request->step, &undo.selector) : 0);
    TRY(workspace_open(caller, request->workspace, &undo.rollback.workspace));
    TRY(choose_and_settle(&undo, &passes));
    const struct work *work = &undo.work;
    const char *undone = work->entry.run ? work->name.text : kind_names[work->entry.kind];
    struct journal_entry entry = {KIND_UNDO, .undoes = work->number, .passes = passes,
                                  .undone = undone};
    TRY(rollback_perform(&undo.rollback, edit_undo, entry, out));
    return describe_undone(work, undone, *out);
}

int rollback_undo(const struct caller *caller, const struct undo_request *request, json_t **out)
{
    AUTO_RERUNS struct reruns reruns = {0};
    return rollback_start_again(caller, &reruns, undo_step(caller, request, &reruns, out), out);
}
