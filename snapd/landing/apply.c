/*
 * Writing to the origin. Every write is a pass: scan the directory, merge into that scan in the
 * store, stage the difference, record durably what is about to happen, and only then rename.
 *
 * The origin's record keeps of each apply the scan `before` it and the state that was
 * `planned`. Finishing it is the merge from the one to the other, and reverting it the merge back,
 * so both keep what the user has done since and can themselves be repeated. A pass that stops and
 * can say so records as `reached` how far it came, and the next starts from there.
 *
 * The tip names the workspace as a parent only once everything is written. Otherwise the files that
 * never arrived would look reverted by the user, and stay away for good.
 */
#include "fs/base/clock.h"
#include "fs/merge/edit.h"
#include "fs/transfer/write.h"
#include "snapd/landing/apply_plan.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/origin_check.h"
#include "snapd/landing/report.h"

enum {
    ATTEMPTS = 3 /* while the files keep changing between the scan and the first rename */
};

enum purpose {
    BEGIN,
    FINISH,
    REVERT
};

struct pass {
    struct origin *origin;
    const struct landing_request *request;
    enum purpose purpose;
    json_t *result;
    struct apply_plan plan;
    json_t *apply;          /* its record */
    struct snapshot merged; /* what the origin is to become */
};

static void pass_release(struct pass *pass)
{
    apply_plan_release(&pass->plan);
    json_decref(pass->apply);
}

static struct store *store_of(const struct pass *pass)
{
    return pass->plan.drafts.daemon->store;
}

static struct id noted(const struct pass *pass, const char *key)
{
    return id_parse(json_text(pass->apply, key));
}

static int choose_new_sides(struct pass *pass)
{
    struct apply_plan *plan = &pass->plan;
    TRY(apply_plan_choose(plan, pass->request->paths));
    TRY(pass->request->force ? 0 : apply_plan_check(plan));
    pass->apply = applied_json(&(struct applied){.workspace = plan->workspace,
                                                 .source = plan->source.id,
                                                 .before = pass->origin->tip.id,
                                                 .time = clock_wall(),
                                                 .ref = phrase("%s", pass->origin->ref.data)});
    struct id rules;
    TRY(outer_rules_save(store_of(pass), &pass->origin->outer, &rules));
    TRY(json_put(pass->apply, "rules", id_json(rules)));
    return json_put(pass->apply, "paths", json_from_strings(strings_array(&plan->paths)));
}

static int load_noted(const struct pass *pass, const char *key, struct tree_state *out)
{
    struct snapshot snapshot;
    TRY(snapshot_load(store_of(pass), noted(pass, key), &snapshot));
    *out = snapshot.state;
    return snapshot.removed ? -ENOENT : 0;
}

static int choose_recorded_sides(struct pass *pass)
{
    bool back = pass->purpose == REVERT;
    if (back && !pass->request->force)
        TRY(origin_check_branch(pass->origin, noted(pass, "before"), "at that apply",
                                "or add --force to revert it here"));
    TRY(json_to_strings(json_object_get(pass->apply, "paths"), &pass->plan.paths));
    const char *start = json_text(pass->apply, "reached") ? "reached" : back ? "planned" : "before";
    TRY(load_noted(pass, start, &pass->plan.three_way.base));
    return load_noted(pass, back ? "before" : "planned", &pass->plan.three_way.theirs);
}

static int plan(struct pass *pass)
{
    TRY(pass->purpose == BEGIN ? choose_new_sides(pass) : choose_recorded_sides(pass));
    TRY(apply_plan_merge(&pass->plan, pass->purpose == REVERT ? "before the apply"
                                                              : json_text(pass->apply, "ref")));
    pass->merged =
        origin_next(pass->origin, pass->purpose == REVERT ? "revert" : "apply", &pass->plan.merged);
    pass->merged.rules = noted(pass, "rules");
    if (pass->purpose == REVERT)
        pass->merged.cancels = noted(pass, "merge");
    else
        pass->merged.parents[1] = noted(pass, "source");
    return pass->purpose == BEGIN
               ? json_put(pass->apply, "except",
                          json_from_strings(strings_array(&pass->plan.three_way.merge.withheld)))
               : 0;
}

static int put_merged(struct pass *pass, struct buf *batch)
{
    if (pass->purpose == REVERT)
        return snapshot_put(batch, &pass->merged);
    AUTO_STRINGS struct strings except = {0};
    TRY(json_to_strings(json_object_get(pass->apply, "except"), &except));
    return snapshot_put_merge(
        batch, &pass->merged,
        (struct scope){strings_array(&pass->plan.paths), strings_array(&except)});
}

static int save_record(struct pass *pass, struct buf *batch)
{
    TRY(json_put(pass->origin->record, "apply", json_incref(pass->apply)));
    return origin_save(pass->origin, batch) ?: store_sync(store_of(pass));
}

static int note_beginning(struct pass *pass)
{
    AUTO_BUF struct buf batch = {0};
    json_object_del(pass->apply, "reached");
    TRY(json_put(pass->apply, "unfinished",
                 json_string(pass->purpose == REVERT ? "revert" : "apply")));
    if (pass->purpose == BEGIN) {
        AUTO_JSON json_t *marked = report_new();
        TRY(report_merge(marked, &pass->plan.three_way));
        TRY(json_put(pass->apply, "conflicts", json_incref(json_object_get(marked, "conflicts"))));
        TRY(json_put(pass->apply, "planned", id_json(pass->merged.id)));
        TRY(put_merged(pass, &batch));
    }
    return save_record(pass, &batch);
}

static int update_applies(struct pass *pass)
{
    struct applies *applies = &pass->origin->applies;
    struct applied applied = applied_from_json(pass->apply);
    if (pass->purpose != REVERT) {
        applied.merge = pass->merged.id;
        TRY(ARRAY_PUSH(applies, applied));
    }
    ARRAY_EACH (known, applies)
        if (pass->purpose == REVERT && id_equal(known->planned, applied.planned))
            ARRAY_REMOVE(applies, (size_t)(known - applies->items), 1);
    TRY(json_put(pass->origin->record, "reverted", json_boolean(pass->purpose == REVERT)));
    return applies_put(pass->origin->record, applies);
}

/* An apply that had nothing to write is not one that a revert should take back. */
static int note_end(struct pass *pass, bool wrote)
{
    struct origin *origin = pass->origin;
    AUTO_BUF struct buf batch = {0};
    if (pass->purpose == BEGIN && !pass->plan.three_way.merge.offered)
        return 0;
    TRY(put_merged(pass, &batch));
    origin->tip = pass->merged;
    if (pass->purpose == FINISH)
        json_array_extend(json_object_get(pass->result, "conflicts"),
                          json_object_get(pass->apply, "conflicts"));
    json_object_del(origin->record, "apply");
    if (wrote || pass->purpose != BEGIN)
        TRY(update_applies(pass));
    return origin_save(origin, &batch) ?: store_sync(store_of(pass));
}

/* A removal does not bring what is to take the name, which is a later change of its own. */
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

static int note_reached(struct pass *pass, struct host_write *write)
{
    bool begun = pass->purpose == BEGIN;
    struct tree_state state = begun ? pass->origin->tip.state : pass->plan.three_way.base;
    const struct tree_state *goal = begun ? &pass->merged.state : &pass->plan.three_way.theirs;
    TRY(drafts_graft(&pass->plan.drafts, (struct grafting){goal, graft_written, write}, &state));
    struct snapshot reached = origin_next(pass->origin, "origin", &state);
    AUTO_BUF struct buf batch = {0};
    TRY(snapshot_put(&batch, &reached));
    TRY(json_put(pass->apply, "reached", id_json(reached.id)));
    return save_record(pass, &batch);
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

static int explain(const struct pass *pass, const struct host_write *write, int result)
{
    struct error *error = pass->origin->caller->error;
    const char *top = pass->origin->path.data;
    if (result == -ESTALE)
        return FAIL_HINT(error, result, "repeat the command",
                         "%s/%s changed just as it was to be written", top, write->culprit);
    error_format(error, result, "cannot write %s/%s", top, write->culprit);
    error_hint(error, "%s, then repeat the command",
               result == -ENOSPC || result == -EDQUOT ? "free some space there" : "mend that");
    return result;
}

/* From here on a failure is no plain error, since files may have changed. */
static int commit(struct pass *pass, struct host_write *write)
{
    struct error *error = pass->origin->caller->error;
    int r = host_write_commit(write);
    if (r < 0) {
        explain(pass, write, r);
        note_reached(pass, write); /* without it, the next pass starts as after a crash */
    } else if ((r = note_end(pass, true)) < 0) {
        error_format(error, r, "the files are written, but the store cannot record that");
        error_hint(error, "mend that, then repeat the command");
    }
    if (r == 0)
        return 0;
    for (size_t i = 0; i < write->done; i++) {
        const struct host_change *made = &write->changes.items[i];
        TRY(report_count(pass->result, "changed",
                         is_content(INODE_OF(made->old)) || is_content(INODE_OF(made->new))));
    }
    return json_put(pass->result, "error",
                    json_pack("{s:s, s:o, s:o}", "code", "stopped", "message",
                              json_bytes(error->message), "hint", json_bytes(error->hint)));
}

static int write_out(struct pass *pass, const struct changes *changes)
{
    const struct origin *origin = pass->origin;
    AUTO_HOST_WRITE struct host_write write = {.root = origin->fd,
                                               .old = changes->old,
                                               .new = changes->new,
                                               .progress = pass->request->progress};
    TRY(add_writes(&write, &changes->files, true));
    TRY(add_writes(&write, &changes->directories, true));
    TRY(add_writes(&write, &changes->directories, false));
    TRY(add_writes(&write, &changes->files, false));
    ARRAY_EACH (path, &origin->leftovers)
        host_write_sweep(origin->fd, *path);
    if (!write.changes.count)
        return note_end(pass, false);
    int r = host_write_stage(&write);
    if (r < 0)
        return explain(pass, &write, r);
    TRY(note_beginning(pass));
    return commit(pass, &write);
}

/* `apply` is the record of what is to be finished or reverted. */
static int try_pass(struct origin *origin, const struct landing_request *request,
                    enum purpose purpose, const json_t *apply, json_t *result)
{
    struct daemon *daemon = origin->caller->daemon;
    AUTO(pass_release)
    struct pass pass = {.origin = origin,
                        .request = request,
                        .purpose = purpose,
                        .result = result,
                        .plan = {origin, .drafts.daemon = daemon},
                        .apply = json_deep_copy(apply)};
    TRY(origin_scan(origin, &pass.plan.drafts, request->progress));
    GUARD_SHARED(&daemon->removal_lock);
    TRY(plan(&pass));
    if (merge_conflict_count(&pass.plan.three_way.merge) && !request->markers)
        return report_merge(result, &pass.plan.three_way);
    STORED_TREE(old, engine_pool(daemon->engine), &origin->tip.state);
    STORED_TREE(new, engine_pool(daemon->engine), &pass.merged.state);
    AUTO_CHANGES struct changes changes = {.old = &old, .new = &new};
    TRY(collect_everything(&changes));
    if (!request->dry_run)
        TRY(write_out(&pass, &changes));
    TRY(report_merge(result, &pass.plan.three_way));
    if (json_object_get(result, "error"))
        return 0;
    return report_changes(result, &changes) ?: report_for_review(result, &changes);
}

static int run_pass(struct origin *origin, const struct landing_request *request,
                    enum purpose purpose, json_t *apply, json_t *result)
{
    AUTO_JSON json_t *held = json_incref(apply);
    int r = -ESTALE;
    for (int i = 0; i < ATTEMPTS && r == -ESTALE; i++) {
        *origin->caller->error = (struct error){0};
        r = try_pass(origin, request, purpose, held, result);
    }
    return r == -ESTALE ? -EBUSY : r;
}

static int start_result(const struct origin *origin, json_t **out)
{
    *out = report_new();
    TRY(json_put(*out, "origin", json_bytes(origin->path.data)));
    return json_put(*out, "review", json_array());
}

int landing_apply(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    struct id workspace;
    TRY(origin_open(caller, request->ref, &origin, &workspace));
    TRY(start_result(&origin, out));
    json_t *unfinished = origin_unfinished(&origin);
    if (unfinished) {
        if (strcmp(json_text(unfinished, "unfinished"), "apply") != 0 ||
            !id_equal(workspace, id_parse(json_text(unfinished, "workspace"))))
            return origin_check_finished(&origin);
        TRY(run_pass(&origin, request, FINISH, unfinished, *out));
    }
    if (origin_unfinished(&origin) || json_object_get(*out, "error"))
        return 0;
    return run_pass(&origin, request, BEGIN, NULL, *out);
}

/* Gives 1 if a workspace is `ancestor`, or was forked from it, however indirectly. */
static int stems_from(struct store *store, struct id workspace, struct id ancestor)
{
    while (id_is_set(workspace) && !id_equal(workspace, ancestor)) {
        AUTO_RECORD struct workspace_record record = {0};
        int r = record_load(store, workspace, &record);
        TRY(r == -ENOENT ? 0 : r);
        workspace = record.parent;
    }
    return id_is_set(workspace);
}

/*
 * Gives the record of a workspace's unfinished or last apply. One that has none stands for its
 * forks, as after an explore, if theirs is the last thing that was done to the origin.
 */
static int find_own_apply(const struct origin *origin, struct id workspace, json_t **out)
{
    struct store *store = origin->caller->daemon->store;
    json_t *unfinished = origin_unfinished(origin);
    if (unfinished) {
        int is_own = stems_from(store, applied_from_json(unfinished).workspace, workspace);
        *out = json_incref(unfinished);
        return is_own ? is_own < 0 ? is_own : 0 : origin_check_finished(origin);
    }
    const struct applied *own = NULL, *last = ARRAY_LAST(&origin->applies);
    ARRAY_EACH (applied, &origin->applies)
        own = id_equal(applied->workspace, workspace) ? applied : own;
    int is_of_fork = !own && last && !json_flag(origin->record, "reverted")
                         ? stems_from(store, last->workspace, workspace)
                         : 0;
    TRY(is_of_fork);
    if (own || is_of_fork)
        return (*out = applied_json(own ?: last)) ? 0 : -ENOMEM;
    struct error *error = origin->caller->error;
    error_format(error, 0, "%s has no apply to take back in %s", origin->ref.data,
                 origin->path.data);
    if (last)
        error_hint(error, "for the last one there, run snapfs apply --revert %s", last->ref.text);
    return -ENOENT;
}

int landing_revert(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_JSON json_t *apply = NULL;
    struct id workspace;
    TRY(origin_open_applied(caller, request->ref, &origin, &workspace));
    TRY(find_own_apply(&origin, workspace, &apply));
    TRY(start_result(&origin, out));
    TRY(json_put(*out, "reverted", json_bytes(json_text(apply, "ref"))));
    return run_pass(&origin, request, REVERT, apply, *out);
}
