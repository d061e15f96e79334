/*
 * Each attempt scans the directory, merges into that scan in the store, stages the difference,
 * records durably what is about to happen, and only then renames the staged files into place.
 *
 * An apply's record names the scan `before` it and the state that was `planned`. Finishing it is
 * the merge from the first to the second, and reverting it is the merge back. So both keep what the
 * user has done since, and both can be repeated. An attempt that stops records what it has
 * `reached` if it can, and the next one starts from there.
 *
 * The tip names the workspace as a parent only once everything is written. Otherwise the files that
 * never arrived would look reverted by the user, and no later apply would bring them.
 */
#include "snapd/landing/apply_write.h"

#include "fs/base/clock.h"
#include "fs/merge/edit.h"
#include "fs/transfer/write.h"
#include "snapd/landing/apply_plan.h"
#include "snapd/landing/inherited.h"
#include "snapd/landing/origin_check.h"
#include "snapd/landing/origin_write.h"

#include <stdio.h>

struct attempt {
    struct apply_job *job;
    struct origin *origin;
    struct store *store;
    enum apply_action action;
    struct apply_plan plan;
    struct apply_record apply;
    struct snapshot merged; /* what the origin is to become */
    struct handovers handovers;
};

static void attempt_release(struct attempt *attempt)
{
    apply_plan_release(&attempt->plan);
    apply_record_release(&attempt->apply);
    ARRAY_FREE(&attempt->handovers);
}

static int choose_new_sides(struct attempt *attempt)
{
    struct apply_plan *plan = &attempt->plan;
    struct apply_record *apply = &attempt->apply;
    TRY(apply_plan_choose(plan, attempt->job->request->paths));
    TRY(attempt->job->request->force ? 0 : apply_plan_check(plan));
    *apply = (struct apply_record){.workspace = plan->workspace,
                                   .source = plan->source.id,
                                   .before = attempt->origin->tip.id,
                                   .time = clock_wall()};
    TRY(text_set(&apply->ref, attempt->origin->ref.data));
    TRY(outer_rules_save(attempt->store, &attempt->origin->outer, &apply->rules));
    return strings_add_all(&apply->scope.paths, &plan->paths);
}

static int choose_recorded_sides(struct attempt *attempt)
{
    const struct apply_record *apply = &attempt->apply;
    bool back = attempt->action == APPLY_REVERT;
    if (back && !attempt->job->request->force)
        TRY(origin_check_branch(attempt->origin, apply->before, "at that apply",
                                "or add --force to revert it here"));
    TRY(strings_add_all(&attempt->plan.paths, &apply->scope.paths));
    struct id start = back ? apply->planned : apply->before,
              goal = back ? apply->before : apply->planned;
    TRY(snapshot_load_state(attempt->store, id_is_set(apply->reached) ? apply->reached : start,
                            &attempt->plan.three_way.base));
    TRY(snapshot_load_state(attempt->store, goal, &attempt->plan.three_way.theirs));
    return back ? inherited_keep(attempt->origin, &attempt->plan.drafts, apply,
                                 &attempt->plan.three_way.theirs, &attempt->handovers)
                : 0;
}

static int plan(struct attempt *attempt)
{
    struct apply_record *apply = &attempt->apply;
    bool back = attempt->action == APPLY_REVERT;
    TRY(attempt->action == APPLY_NEW ? choose_new_sides(attempt) : choose_recorded_sides(attempt));
    TRY(apply_plan_merge(&attempt->plan, back ? "before the apply" : apply->ref));
    attempt->merged =
        origin_next(attempt->origin, back ? KIND_REVERT : KIND_APPLY, &attempt->plan.merged);
    attempt->merged.rules = apply->rules;
    if (back)
        attempt->merged.cancels = apply->merge;
    else
        attempt->merged.parents[1] = apply->source;
    return attempt->action == APPLY_NEW
               ? strings_add_all(&apply->scope.except, &attempt->plan.three_way.merge.withheld)
               : 0;
}

static int put_merged(struct attempt *attempt, struct buf *batch)
{
    return attempt->action == APPLY_REVERT
               ? snapshot_put(batch, &attempt->merged)
               : snapshot_put_merge(batch, &attempt->merged, &attempt->apply.scope);
}

static int save_unfinished(struct attempt *attempt, struct buf *batch)
{
    struct apply_record *stored = &attempt->origin->record.apply;
    apply_record_release(stored);
    TRY(schema_copy(&apply_record_schema, &attempt->apply, stored));
    return origin_save(attempt->origin, NULL, batch) ?: store_sync(attempt->store);
}

static int record_start(struct attempt *attempt)
{
    struct apply_record *apply = &attempt->apply;
    AUTO_BUF struct buf batch = {0};
    apply->reached = (struct id){""};
    apply->unfinished = attempt->action == APPLY_REVERT ? UNFINISHED_REVERT : UNFINISHED_APPLY;
    if (attempt->action == APPLY_NEW) {
        AUTO_REPORT struct report marked = {0};
        TRY(report_merge(&marked, &attempt->plan.three_way));
        apply->conflicts = marked.conflicts;
        marked.conflicts = (struct conflict_records){0};
        apply->planned = attempt->merged.id;
        TRY(put_merged(attempt, &batch));
    }
    return save_unfinished(attempt, &batch);
}

static int update_applies(struct attempt *attempt)
{
    struct origin_record *record = &attempt->origin->record;
    record->reverted = attempt->action == APPLY_REVERT;
    if (!record->reverted) {
        attempt->apply.merge = attempt->merged.id;
        return origin_record_add_apply(record, &attempt->apply);
    }
    for (size_t i = record->applies.count; i-- > 0;)
        if (id_equal(record->applies.items[i].planned, attempt->apply.planned))
            applies_remove(&record->applies, i);
    return 0;
}

/* An apply that had nothing to write is not one that a revert should take back. */
static int record_end(struct attempt *attempt, bool wrote)
{
    struct origin *origin = attempt->origin;
    AUTO_BUF struct buf batch = {0};
    if (attempt->action == APPLY_NEW && !attempt->plan.three_way.merge.offered)
        return 0;
    TRY(put_merged(attempt, &batch));
    origin->tip = attempt->merged;
    if (attempt->action == APPLY_FINISH)
        ARRAY_EACH (conflict, &attempt->apply.conflicts)
            TRY(report_conflict(&attempt->job->report, conflict->path, conflict->kind));
    apply_record_release(&origin->record.apply);
    if (wrote || attempt->action != APPLY_NEW)
        TRY(update_applies(attempt));
    TRY(inherited_hand_over(origin, &attempt->handovers, &batch));
    struct journal_entry step = {attempt->merged.kind, .from = attempt->apply.ref,
                                 .paths = attempt->apply.scope.paths};
    return origin_save(origin, wrote ? &step : NULL, &batch) ?: store_sync(attempt->store);
}

/* If a file takes the name of a removed one, that is a separate, later change. */
static int graft_change(struct graft *graft, const struct host_change *change)
{
    if (is_present(&change->new))
        return graft_path(graft, (struct tree_path){AREA_PROJECT, change->path});
    struct inode old;
    TRY(content_find(graft->tree, change->path, &old));
    return is_present(&old) ? edit_remove(graft, change->path) : 0;
}

static int graft_written(void *context, struct graft *graft, const struct tree *before)
{
    (void)before;
    const struct host_write *write = context;
    for (size_t i = 0; i < write->done; i++)
        TRY(graft_change(graft, &write->changes.items[i]));
    return 0;
}

static int record_reached(struct attempt *attempt, struct host_write *write)
{
    bool is_new = attempt->action == APPLY_NEW;
    struct tree_state state = is_new ? attempt->origin->tip.state : attempt->plan.three_way.base;
    const struct tree_state *goal =
        is_new ? &attempt->merged.state : &attempt->plan.three_way.theirs;
    TRY(drafts_graft(&attempt->plan.drafts, (struct grafting){goal, graft_written, write}, &state));
    struct snapshot reached = origin_next(attempt->origin, KIND_ORIGIN, &state);
    AUTO_BUF struct buf batch = {0};
    TRY(snapshot_put(&batch, &reached));
    attempt->apply.reached = reached.id;
    return save_unfinished(attempt, &batch);
}

static int add_writes(struct host_write *write, const struct file_changes *list, bool removals)
{
    size_t count = list->count;
    for (size_t i = 0; i < count; i++) {
        const struct file_change *change = &list->items[removals ? count - 1 - i : i];
        if (is_present(&change->new) != removals)
            TRY(ARRAY_PUSH(&write->changes,
                           (struct host_change){change->path, change->old, change->new, 0}));
    }
    return 0;
}

/* From here on a failure is part of the result, since files may have changed. */
static int commit(struct attempt *attempt, struct host_write *write)
{
    struct error *error = attempt->origin->caller->error;
    int r = host_write_commit(write);
    if (r < 0) {
        origin_explain_write(attempt->origin, write, r);
        record_reached(attempt, write); /* without it, the next attempt starts as after a crash */
    } else if ((r = record_end(attempt, true)) < 0) {
        error_format(error, r, "the files are written, but the store cannot record that");
        error_hint(error, "fix that, then repeat the command");
    }
    if (r == 0)
        return 0;
    for (size_t i = 0; i < write->done; i++) {
        const struct host_change *made = &write->changes.items[i];
        attempt->job->report.changed +=
            is_content(INODE_OF(made->old)) || is_content(INODE_OF(made->new));
    }
    attempt->job->stopped = true;
    return 0;
}

static int write_out(struct attempt *attempt, const struct changes *changes)
{
    const struct origin *origin = attempt->origin;
    AUTO_HOST_WRITE struct host_write write = {.root = origin->fd,
                                               .old = changes->old,
                                               .new = changes->new,
                                               .progress = attempt->job->request->progress};
    TRY(add_writes(&write, &changes->files, true));
    TRY(add_writes(&write, &changes->directories, true));
    TRY(add_writes(&write, &changes->directories, false));
    TRY(add_writes(&write, &changes->files, false));
    TRY(origin_stage(origin, &write));
    if (!write.changes.count)
        return record_end(attempt, false);

    TRY(record_start(attempt));
    return commit(attempt, &write);
}

/* The arguments of apply_write(). */
struct arguments {
    struct apply_job *job;
    enum apply_action action;
    const struct apply_record *earlier;
};

static int try_once(void *context)
{
    const struct arguments *arguments = context;
    struct apply_job *job = arguments->job;
    struct origin *origin = job->origin;
    struct daemon *daemon = origin->caller->daemon;
    AUTO(attempt_release)
    struct attempt attempt = {job, origin, daemon->store, arguments->action,
                              .plan = {origin, .drafts.daemon = daemon}};
    TRY(arguments->earlier ? schema_copy(&apply_record_schema, arguments->earlier, &attempt.apply)
                           : 0);
    TRY(origin_scan(origin, &attempt.plan.drafts, job->request->progress));
    GUARD_SHARED(&daemon->removal_lock);
    TRY(plan(&attempt));
    if (merge_conflict_count(&attempt.plan.three_way.merge) && !job->request->markers)
        return report_merge(&job->report, &attempt.plan.three_way);
    STORED_TREE(old, engine_pool(daemon->engine), &origin->tip.state);
    STORED_TREE(new, engine_pool(daemon->engine), &attempt.merged.state);
    AUTO_CHANGES struct changes changes = {.old = &old, .new = &new};
    TRY(collect_everything(&changes));
    if (!job->request->dry_run)
        TRY(write_out(&attempt, &changes));
    TRY(report_merge(&job->report, &attempt.plan.three_way));
    if (job->stopped)
        return 0;
    return report_changes(&job->report, &changes) ?: report_for_review(&job->report, &changes);
}

/* Only staging returns -ESTALE, so the origin's record is unchanged when another attempt begins. */
int apply_write(struct apply_job *job, enum apply_action action, const struct apply_record *earlier)
{
    return origin_write_retrying(job->origin, try_once, &(struct arguments){job, action, earlier});
}
