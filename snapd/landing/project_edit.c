/*
 * The verbs that change a workspace's project: merge, update, patch and protect. Each is one step
 * of its journal, which `undo` takes back.
 */
#include "fs/base/clock.h"
#include "fs/merge/refresh.h"
#include "fs/patch/patch_read.h"
#include "snapd/landing/base.h"
#include "snapd/landing/catch_up.h"
#include "snapd/landing/discarded.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/origin_check.h"
#include "snapd/landing/path_filter.h"
#include "snapd/landing/protect.h"
#include "snapd/landing/report.h"
#include "snapd/workspace/database_guard.h"
#include "snapd/workspace/step.h"

enum {
    NAMED_CONFLICTS = 20 /* in one message */
};

#define INDEX_LOCK_TIMEOUT (2 * SECOND)
#define RETRY_INTERVAL (3 * MILLISECOND)

struct project_edit {
    const struct caller *caller;
    enum step_kind kind;
    const char *from;
    struct workspace *workspace;
    struct drafts drafts;
    struct grafting grafting;
    struct tree_state before, after;
    struct id previous; /* the snapshot of `before` */
    struct report report;
    bool by_file; /* the edit knows nothing of databases */

    /* For a merge or an update. */
    struct three_way three_way;
    struct merged merged;
    struct strings paths;
    const struct outer_rules *outer;
    const struct origin *origin; /* of an update */
    bool markers, force, as_it_is;
    bool yields; /* as in struct refresh_request */
    struct snapshot synced;
    struct optional_flag kept_head; /* set once an update has refreshed the git data */
};

#define AUTO_EDIT AUTO(edit_release)

static struct project_edit edit_new(const struct caller *caller, enum step_kind kind)
{
    return (struct project_edit){.caller = caller, .kind = kind, .drafts.daemon = caller->daemon};
}

static void edit_release(struct project_edit *edit)
{
    workspace_closep(&edit->workspace);
    drafts_release(&edit->drafts);
    three_way_release(&edit->three_way);
    strings_free(&edit->paths);
    report_release(&edit->report);
}

static int graft_and_keep(void *context, struct tree *tree, const struct tree_state *before)
{
    struct project_edit *edit = context;
    edit->before = *before;
    AUTO_TREE struct tree old;
    tree_clone(tree, &old);
    TRY(grafting_edit(&edit->grafting, tree, before));
    if (edit->by_file)
        TRY(database_guard_files(
            &(struct guarded_edit){edit->workspace, &old, tree, edit->caller->error}));
    return step_keep(edit->workspace, before, KIND_AUTO, &edit->previous);
}

/* A merge is recorded even if we had its changes already, since the next one starts from it. */
static int reach_outcome(void *context, struct step *step, const struct tree_state *after)
{
    struct project_edit *edit = context;
    bool shares = edit->three_way.merge.offered ||
                  (edit->merged.syncs && !id_equal(edit->synced.id, edit->merged.from));
    if (!shares && tree_state_same_files(&edit->before, after))
        return 0;
    edit->merged.scope = (struct scope){edit->paths, edit->three_way.merge.withheld};
    TRY(shares ? step_merge(step, after, &edit->merged) : step_reach(step, after));
    return 1;
}

static int encode_result(struct project_edit *edit, json_t **out)
{
    struct pool *pool = engine_pool(edit->caller->daemon->engine);
    const struct workspace_record *record = &edit->workspace->record;
    STORED_TREE(before, pool, &edit->before);
    STORED_TREE(after, pool, &edit->after);
    AUTO_CHANGES struct changes changes = {.old = &before, .new = &after};
    TRY(collect_everything(&changes));
    TRY(report_merge(&edit->report, &edit->three_way));
    TRY(report_changes(&edit->report, &changes));
    TRY(report_encode(&edit->report, out));
    TRY(json_put(*out, "workspace", json_string(record->name)));
    return json_put(*out, "snapshot", id_as_ref(record->current));
}

static bool is_refused(const struct project_edit *edit)
{
    return merge_conflict_count(&edit->three_way.merge) && !edit->markers;
}

static int perform(struct project_edit *edit, json_t **out)
{
    struct daemon *daemon = edit->caller->daemon;
    struct step_edit change = {
        .entry = {.kind = edit->kind, .from = edit->from, .client = edit->caller->client},
        .edit = graft_and_keep,
        .reach = reach_outcome,
        .context = edit};
    int r = step_perform(edit->workspace, change, &edit->after);
    if (r == -ENOTEMPTY && is_refused(edit))
        edit->after = edit->before;
    else if (r < 0)
        return r;
    else if (edit->kind == KIND_SYNC)
        daemon->syncs++;
    else if ((r = store_sync(daemon->store)) < 0)
        return step_unrecorded(edit->workspace, edit->kind, edit->previous, r, edit->caller->error);
    return out ? encode_result(edit, out) : 0;
}

static int after_merge(void *context, const struct merge_sides *sides, struct graft *graft)
{
    struct project_edit *edit = context;
    TRY(paths_check(strings_array(&edit->paths),
                    &(struct path_check){{graft->source, sides->base, sides->ours}, false},
                    edit->caller->error));
    if (is_refused(edit))
        return -ENOTEMPTY;
    if (!edit->merged.syncs)
        return 0;
    STORED_TREE(synced, graft->tree->pool, &edit->synced.state);
    struct refresh_request refresh = {.synced = &synced,
                                      .ours = sides->ours,
                                      .selection = sides->selection,
                                      .watch = sides->watch,
                                      .catch_up = catch_up_with_origin,
                                      .context = edit->origin,
                                      .yields = edit->yields,
                                      .prefers_origin = edit->kind == KIND_SYNC};
    TRY(refresh_passed_over(&refresh, graft));
    struct merge *merge = &edit->three_way.merge;
    merge->passed_over.count = refresh.kept;
    strings_free(&merge->passed_over.additions); /* since they have come after all */
    edit->kept_head = SOME_FLAG(refresh.kept_head);
    return 0;
}

static int is_locked_in_mount(void *mount, const struct tree *ours, const char *path)
{
    struct inode inode;
    TRY(content_find(ours, path, &inode));
    return is_present(&inode) ? mount_is_locked(mount, serial_of(ours, inode.id)) : 0;
}

static int merge_in(struct project_edit *edit, const struct snapshot *theirs, json_t **out)
{
    const struct workspace_record *record = &edit->workspace->record;
    struct three_way *three_way = &edit->three_way;
    *three_way = (struct three_way){.theirs = theirs->state,
                                    .outer = edit->outer,
                                    .paths = strings_array(&edit->paths),
                                    .merge.labels = {record->name, edit->from ?: "origin"},
                                    .then = after_merge,
                                    .context = edit};
    if (edit->workspace->mount)
        three_way->watch = (struct database_watch){is_locked_in_mount, edit->workspace->mount};
    int r = base_find(&edit->drafts, record->current, theirs->id, three_way);
    if (r == -ENOENT && id_is_set(three_way->missing_base))
        return FAIL_HINT(edit->caller->error, -EINVAL,
                         "push it from a store that has it, and pull it here",
                         "the merge base @%s has expired, or was never pulled into this store",
                         three_way->missing_base.text);
    if (r == -ENOENT)
        return FAIL_HINT(edit->caller->error, -EINVAL,
                         "they were imported separately; snapfs diff compares any two",
                         "%s and %s share no history", record->name, edit->from ?: "its origin");
    TRY(r);
    const struct origin *origin = edit->origin;
    if (origin && edit->kind != KIND_SYNC) /* through ".", a run after `git stash` sees that */
        TRY(discarded_take_from_base(origin, &edit->drafts, record->current, FOR_UPDATE,
                                     three_way));
    if (origin && !edit->force && !edit->as_it_is)
        TRY(origin_check_present(origin, edit->synced.id, &three_way->base));
    TRY(edit->force ? 0 : base_check_exact(edit->caller, three_way));
    TRY(outer_rules_save(edit->caller->daemon->store, edit->outer, &edit->merged.rules));
    edit->merged.from = theirs->id;
    edit->grafting = three_way_grafting(three_way);
    return perform(edit, out);
}

int landing_merge(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO_EDIT struct project_edit edit = edit_new(caller, KIND_MERGE);
    struct snapshot theirs;
    struct id unused;
    edit.from = request->ref;
    edit.markers = request->markers;
    edit.force = request->force;
    TRY(workspace_find(caller, request->workspace, &unused));
    TRY(ref_snapshot(caller, request->ref, &theirs, &unused));
    TRY(workspace_open(caller, request->workspace, &edit.workspace));
    TRY(paths_parse(request->paths, record_project(&edit.workspace->record), &edit.paths,
                    caller->error));
    AUTO(outer_rules_release) struct outer_rules outer = {0};
    TRY(outer_rules_read(caller, edit.workspace->record.origin, &outer));
    edit.outer = &outer;
    return merge_in(&edit, &theirs, out);
}

/* Loads the scan of the last update. If it is gone, all ignored files count as the workspace's. */
static int find_synced(struct project_edit *edit)
{
    struct store *store = edit->caller->daemon->store;
    struct snapshot current;
    TRY(snapshot_load(store, edit->workspace->record.current, &current));
    return ok_if_missing(
        id_is_set(current.synced) ? snapshot_load(store, current.synced, &edit->synced) : 0);
}

static int begin_update(struct project_edit *edit, const struct origin *origin, struct id workspace)
{
    edit->merged.syncs = true;
    edit->origin = origin;
    edit->outer = &origin->outer;
    int r = workspace_open_id(edit->caller->daemon, workspace, &edit->workspace);
    return r == -ENOENT ? name_unknown(edit->caller, origin->ref.data) : r ?: find_synced(edit);
}

/* `edit` has its options. While git in the workspace has the index locked, this tries again. */
static int update_from(const struct origin *origin, struct id workspace, struct project_edit *edit,
                       json_t **out)
{
    const struct project_edit options = *edit;
    for (int64_t deadline = clock_steady() + INDEX_LOCK_TIMEOUT;; clock_sleep(RETRY_INTERVAL)) {
        edit->yields = clock_steady() < deadline;
        TRY(begin_update(edit, origin, workspace));
        if (edit->kind == KIND_SYNC && id_equal(edit->synced.id, origin->tip.id))
            return 0;
        int r = merge_in(edit, &origin->tip, out);
        if (r != -EAGAIN || !edit->yields)
            return r;
        edit_release(edit);
        *edit = options;
    }
}

int landing_update(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_DRAFTS struct drafts scan = {.daemon = caller->daemon};
    struct id id;
    TRY(workspace_find_own(caller, request->workspace, &id));
    TRY(origin_open_id(caller, id, &origin));
    TRY(origin_check_finished(&origin));
    origin.needs_databases = true;
    TRY(origin_scan(&origin, &scan, request->progress));

    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO_EDIT struct project_edit edit = edit_new(caller, KIND_UPDATE);
    edit.markers = request->markers;
    edit.force = request->force;
    TRY(update_from(&origin, id, &edit, out));
    if (edit.kept_head.is_set)
        TRY(json_put(*out, "kept_head", json_boolean(edit.kept_head.value)));
    return json_put(*out, "unreadable", json_integer((json_int_t)request->progress->unreadable));
}

static int refuse_conflicts(const struct project_edit *edit)
{
    const struct conflicts *conflicts = &edit->three_way.merge.conflicts;
    const char *name = edit->workspace->record.name;
    AUTO_BUF struct buf paths = {0};
    for (size_t i = 0; i < min_u64(conflicts->count, NAMED_CONFLICTS); i++)
        TRY(buf_printf(&paths, "%s%s", i ? ", " : "", conflicts->items[i].path));
    if (conflicts->count > NAMED_CONFLICTS)
        TRY(buf_printf(&paths, " and %zu more", conflicts->count - NAMED_CONFLICTS));
    error_format(edit->caller->error, 0, "the directory and the workspace %s have both changed %s",
                 name, paths.data);
    error_hint(
        edit->caller->error,
        "snapfs update %s --markers merges them there, and snapfs restore %s %s" DIRECTORY_SUFFIX
        " -- PATH takes the directory's",
        name, name, name);
    return -ENOTEMPTY;
}

int landing_sync(const struct origin *origin, struct id workspace, bool as_it_is)
{
    const struct caller *caller = origin->caller;
    TRY(origin_check_finished(origin));
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO_EDIT struct project_edit edit = edit_new(caller, KIND_SYNC);
    edit.as_it_is = as_it_is;
    TRY(update_from(origin, workspace, &edit, NULL));
    return is_refused(&edit) ? refuse_conflicts(&edit) : 0;
}

struct patching {
    struct text *text;
    struct error *error;
};

static int apply_patch(void *context, struct graft *graft, const struct tree *before)
{
    (void)before;
    const struct patching *patching = context;
    return patch_apply(graft, patching->text, patching->error);
}

int landing_patch(const struct caller *caller, const char *workspace, struct text *patch,
                  json_t **out)
{
    AUTO_EDIT struct project_edit edit = edit_new(caller, KIND_PATCH);
    edit.by_file = true;
    edit.grafting = (struct grafting){NULL, apply_patch, &(struct patching){patch, caller->error}};
    TRY(workspace_open(caller, workspace, &edit.workspace));
    return perform(&edit, out);
}

int landing_protect(const struct caller *caller, const char *workspace, char *const *globs,
                    json_t **out)
{
    AUTO_EDIT struct project_edit edit = edit_new(caller, KIND_PROTECT);
    AUTO_STRINGS struct strings relative = {0};
    struct snapshot base;
    TRY(workspace_open(caller, workspace, &edit.workspace));
    TRY(snapshot_load(caller->daemon->store, edit.workspace->record.base, &base));
    TRY(protect_expand_globs(globs, record_project(&edit.workspace->record), &relative));
    edit.grafting = (struct grafting){&base.state, protect_graft, strings_array(&relative)};
    return perform(&edit, out);
}
