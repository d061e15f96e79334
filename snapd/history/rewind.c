#include "snapd/history/rewind.h"

#include "fs/merge/diff.h"
#include "fs/merge/graft.h"
#include "snapd/history/image.h"
#include "snapd/history/refs.h"
#include "snapd/history/services.h"
#include "snapd/history/step.h"

struct rewind {
    const struct caller *caller;
    struct workspace *workspace;
    struct snapshot target;
    struct tree source;  /* the target's files */
    struct id previous;  /* what was replaced */
    bool whole;          /* the workspace became the target exactly */
    char *const *paths;  /* restore's */
    struct tree stepped; /* undo's: the files as the step left them */
    struct tree_state stepped_state;
    bool force;
    struct buf *revivals;
    volume_editor *edit;
};

static void rewind_release(struct rewind *rewind)
{
    tree_release(&rewind->source);
    tree_release(&rewind->stepped);
    workspace_closep(&rewind->workspace);
}

static int settle_runs(struct rewind *rewind, enum live_runs runs)
{
    struct workspace *workspace = rewind->workspace;
    if (runs == RUNS_REFUSE)
        return runs_check_none(workspace,
                               "add --stop to end them first, --restart to start the detached ones "
                               "again too, or --live to go ahead under them",
                               rewind->caller->error);
    if (runs == RUNS_RESTART)
        TRY(revivals_note(workspace, rewind->revivals));
    if (runs != RUNS_KEEP)
        runs_stop(workspace);
    return workspace->record.removed ? name_unknown(rewind->caller, workspace->record.name) : 0;
}

/* A mount goes with its mount point, so those of live runs are kept, as far as they can be. */
static int edit_under_runs(void *context, struct tree *tree, const struct tree_state *before)
{
    const struct rewind *rewind = context;
    TRY(rewind->edit(context, tree, before));
    for (const struct run *run = rewind->workspace->runs; run; run = run->next)
        if (layout_prepare(&run->layout, tree, &(struct error){0}) == -ENOMEM)
            return -ENOMEM;
    return 0;
}

/* The step begins after the edit, which may itself add a snapshot to the journal. */
static int perform(struct rewind *rewind, volume_editor *edit, const char *kind, json_t *details,
                   json_t **out)
{
    struct workspace *workspace = rewind->workspace;
    struct tree_state after;
    rewind->edit = edit;
    TRY(details ? workspace_edit(workspace, edit_under_runs, rewind, &after) : -ENOMEM);
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, kind);
    if (rewind->whole)
        step.record.current = rewind->target.id;
    TRY(step_reach(&step, &after));
    if (json_object_update(step.details, details) < 0)
        return -ENOMEM;
    TRY(step_commit(&step, workspace));
    TRY(store_sync(step.store));
    *out = json_pack("{s:s, s:o, s:o}", "workspace", workspace->record.name, "snapshot",
                     id_as_ref(step.record.current), "previous", id_as_ref(rewind->previous));
    return *out ? 0 : -ENOMEM;
}

static int parse_path(const struct rewind *rewind, const char *text, struct buf *storage,
                      struct tree_path *out)
{
    return user_path_find(&rewind->source, text, record_project(&rewind->workspace->record),
                          KEEP_LAST, storage, out, rewind->caller->error);
}

/* A mount has the root area or lacks it for as long as it lives, and so has a workspace. */
static int check_same_kind(const struct rewind *rewind, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    TRY(workspace_open_volume(rewind->workspace));
    volume_view(rewind->workspace->volume, &present);
    const char *name = rewind->workspace->record.name;
    bool has_image = image_is_present(&present), needs_root = !*rewind->paths;
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rewind, *text, &storage, &where));
        needs_root |= where.area == AREA_ROOT;
    }
    return needs_root && has_image != image_is_present(&rewind->source)
               ? FAIL_HINT(rewind->caller->error, -EINVAL,
                           "fork it instead, or add -- . to restore the project alone",
                           "%s has an image, and %s has none", has_image ? name : ref,
                           has_image ? ref : name)
               : 0;
}

static int check_paths(const struct rewind *rewind, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    if (*rewind->paths)
        TRY(workspace_view(rewind->workspace, &present));
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        struct inode inode;
        TRY(parse_path(rewind, *text, &storage, &where));
        int r = path_lookup(&rewind->source, where, &inode);
        if (*where.path && (r == -ENOENT || r == -ENOTDIR) &&
            path_lookup(&present, where, &inode) < 0)
            return FAIL_HINT(
                rewind->caller->error, -ENOENT, "a path is relative to the top of the project",
                "%s is neither in %s nor in %s", *text, ref, rewind->workspace->record.name);
    }
    return 0;
}

static int edit_restore(void *context, struct tree *tree, const struct tree_state *before)
{
    struct rewind *rewind = context;
    TRY(step_keep(rewind->workspace, before, "auto", &rewind->previous));
    rewind->whole = !*rewind->paths;
    if (rewind->whole) {
        tree_reset(tree, &rewind->target.state);
        return 0;
    }
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &rewind->source};
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rewind, *text, &storage, &where));
        TRY(graft_subtree(&graft, where));
    }
    return graft_finish(&graft);
}

static int restore(const struct caller *caller, const char *workspace, const char *ref,
                   char *const *paths, enum live_runs runs, struct buf *revivals, json_t **out)
{
    GUARD_SHARED(&caller->history->removal_lock);
    AUTO(rewind_release)
    struct rewind rewind = {.caller = caller, .paths = paths, .revivals = revivals};
    struct id unused;
    TRY(workspace_find(caller, workspace, &unused));
    TRY(ref_snapshot(caller, ref, &rewind.target, &unused));
    tree_open(engine_pool(caller->history->engine), &rewind.target.state, &rewind.source);
    TRY(workspace_open(caller, workspace, &rewind.workspace));
    TRY(check_same_kind(&rewind, ref) ?: check_paths(&rewind, ref));
    TRY(settle_runs(&rewind, runs));
    AUTO_JSON json_t *listed = json_array();
    for (; *paths; paths++)
        TRY(json_push(listed, json_bytes(*paths)));
    AUTO_JSON json_t *details = json_pack("{s:o, s:O}", "from", json_bytes(ref), "paths", listed);
    return perform(&rewind, edit_restore, "restore", details, out);
}

/* What was stopped is started again even if the rewind then failed. */
static int start_again(const struct caller *caller, const struct buf *revivals, int result,
                       json_t **out)
{
    AUTO_JSON json_t *rows = json_array();
    int r = revivals_start(caller->history, revivals, rows);
    return result ?: r ?: json_put(*out, "restarted", STEAL(rows));
}

int rewind_restore(const struct caller *caller, const char *workspace, const char *ref,
                   char *const *paths, enum live_runs runs, json_t **out)
{
    AUTO_REVIVALS struct buf revivals = {0};
    return start_again(caller, &revivals,
                       restore(caller, workspace, ref, paths, runs, &revivals, out), out);
}

/*
 * An edit or a merge that was made while a run lived is a step of its own, and must not go with the
 * run. So `start`, the snapshot that the run began at, is moved on to the last of those.
 */
static int pass_inner_steps(const struct rewind *rewind, json_int_t number, struct id *start)
{
    while (--number > 0) {
        AUTO_JSON json_t *entry = NULL;
        int r = catalog_get(rewind->caller->history->store,
                            KEY_STEP(rewind->workspace->record.id, number), &entry);
        if (r < 0)
            return r == -ENOENT ? 0 : r; /* it has expired */
        struct id reached = id_parse(json_text(entry, "snapshot"));
        bool changed = !id_equal(reached, id_parse(json_text(entry, "previous")));
        if (changed && !json_number(entry, "run") &&
            (step_is_undoable(entry) || json_number(entry, "undoes")))
            *start = reached;
        if (id_equal(reached, *start))
            break;
    }
    return 0;
}

/* Gives 1, with the trees on both sides of the step open, if it changed something. */
static int open_step(struct rewind *rewind, json_int_t number, const json_t *entry)
{
    struct history *history = rewind->caller->history;
    struct id before = id_parse(json_text(entry, "previous")),
              after = id_parse(json_text(entry, "snapshot"));
    const char *kind = json_text(entry, "kind") ?: "";
    if (json_number(entry, "run") && !id_equal(before, after))
        TRY(pass_inner_steps(rewind, number, &before));
    if (!step_is_undoable(entry) || id_equal(before, after))
        return 0;
    struct snapshot stepped;
    TRY(snapshot_load(history->store, before, &rewind->target));
    TRY(snapshot_load(history->store, after, &stepped));
    if (rewind->target.removed || stepped.removed)
        return FAIL(rewind->caller->error, -ENOENT,
                    "the last %s cannot be undone: the snapshot @%s was removed", kind,
                    stepped.removed ? after.text : before.text);
    rewind->stepped_state = stepped.state;
    tree_open(engine_pool(history->engine), &rewind->target.state, &rewind->source);
    tree_open(engine_pool(history->engine), &stepped.state, &rewind->stepped);
    return diff_all_areas(&rewind->source, &rewind->stepped, DIFF_LINKS_TOO, diff_stop_at_first,
                          NULL);
}

/* Walks back through the journal. An undo names the step it took back, and all after that are done.
 */
static int find_step(struct rewind *rewind, json_int_t *number, json_t **out)
{
    const struct workspace_record *record = &rewind->workspace->record;
    for (*number = record->steps; *number > 0; --*number) {
        AUTO_JSON json_t *entry = NULL;
        int r = catalog_get(rewind->caller->history->store, KEY_STEP(record->id, *number), &entry);
        if (r == -ENOENT)
            break; /* it has expired, and so have all before it that could be undone */
        TRY(r);
        json_int_t undone = json_number(entry, "undoes");
        int found = open_step(rewind, *number, entry);
        TRY(found);
        if (found) {
            *out = STEAL(entry);
            return 0;
        }
        if (undone > 0 && undone < *number)
            *number = undone;
    }
    return FAIL_HINT(rewind->caller->error, -ENOENT,
                     "undo takes back runs and restores; restore goes to any snapshot",
                     "there is nothing to undo in %s", record->name);
}

/* The paths that the step touched, as keys; true where undoing it removes all below as well. */
struct touched {
    json_t *paths;
    struct error *error;
};

static int path_key(const struct difference *difference, struct buf *out)
{
    return buf_printf(out, "%d%s", difference->where.area, difference->where.path);
}

static int note_touched(void *context, const struct difference *difference)
{
    const struct touched *touched = context;
    AUTO_BUF struct buf key = {0};
    TRY(path_key(difference, &key));
    bool both_directories = difference->old && difference->new &&S_ISDIR(difference->old->mode) &&
                            S_ISDIR(difference->new->mode);
    TRY(json_put(touched->paths, key.data, json_boolean(!both_directories)));
    /* Its ancestors must still be directories, or undoing it would replace what they became. */
    for (char *slash; (slash = strrchr(key.data, '/'));) {
        *slash = '\0';
        if (json_object_get(touched->paths, key.data))
            break;
        TRY(json_put(touched->paths, key.data, json_null()));
    }
    return 0;
}

static int check_untouched(void *context, const struct difference *difference)
{
    const struct touched *touched = context;
    AUTO_BUF struct buf key = {0};
    TRY(path_key(difference, &key));
    const json_t *own = json_object_get(touched->paths, key.data);
    bool clash =
        json_is_null(own) ? !difference->new || !S_ISDIR(difference->new->mode) : own != NULL;
    for (char *slash; !clash && (slash = strrchr(key.data, '/'));) {
        *slash = '\0';
        clash = json_flag(touched->paths, key.data);
    }
    if (!clash)
        return 0;
    return FAIL_HINT(touched->error, -ENOTEMPTY,
                     "add --force to undo it all the same; the present state is kept as a snapshot",
                     "%s%s has changed since the step to be undone",
                     user_path_prefix(difference->where.area),
                     *difference->where.path ? difference->where.path : ".");
}

static int check_no_clash(const struct rewind *rewind, const struct tree *present)
{
    AUTO_JSON json_t *paths = json_object();
    struct touched touched = {paths, rewind->caller->error};
    TRY(diff_all_areas(&rewind->source, &rewind->stepped, DIFF_LINKS_TOO, note_touched, &touched));
    return diff_all_areas(&rewind->stepped, present, DIFF_LINKS_TOO, check_untouched, &touched);
}

/* If nothing has happened since the step, the times can go back too, as in a whole restore. */
static int edit_undo(void *context, struct tree *tree, const struct tree_state *before)
{
    struct rewind *rewind = context;
    rewind->whole = tree_state_same_files(before, &rewind->stepped_state);
    if (!rewind->whole && !rewind->force)
        TRY(check_no_clash(rewind, tree));
    TRY(step_keep(rewind->workspace, before, "auto", &rewind->previous));
    if (rewind->whole) {
        tree_reset(tree, &rewind->target.state);
        return 0;
    }
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &rewind->source};
    TRY(diff_all_areas(&rewind->stepped, &rewind->source, DIFF_LINKS_TOO, graft_difference,
                       &graft));
    return graft_finish(&graft);
}

static int undo(const struct caller *caller, const char *workspace, bool force, enum live_runs runs,
                struct buf *revivals, json_t **out)
{
    GUARD_SHARED(&caller->history->removal_lock);
    AUTO(rewind_release)
    struct rewind rewind = {.caller = caller, .force = force, .revivals = revivals};
    TRY(workspace_open(caller, workspace, &rewind.workspace));
    TRY(runs == RUNS_REFUSE ? settle_runs(&rewind, runs) : 0);
    AUTO_JSON json_t *entry = NULL;
    json_int_t number;
    TRY(find_step(&rewind, &number, &entry));
    json_int_t run = json_number(entry, "run");
    if (json_flag(entry, "overlapped") && !force)
        return FAIL_HINT(caller->error, -ENOTEMPTY, "add --force to undo the changes of both",
                         "another run overlapped r%lld, so their changes cannot be told apart",
                         run);
    /* The step is chosen and checked first: a run that is stopped becomes a step of its own. */
    AUTO_TREE struct tree present = {0};
    if (rewind.workspace->runs && !force)
        TRY(workspace_view(rewind.workspace, &present) ?: check_no_clash(&rewind, &present));
    TRY(settle_runs(&rewind, runs));
    AUTO_JSON json_t *details =
        json_pack("{s:I, s:o}", "undoes", number, "undone",
                  run ? json_sprintf("r%lld", run) : json_bytes(json_text(entry, "kind")));
    TRY(perform(&rewind, edit_undo, "undo", details, out));
    return json_put(*out, "undone", json_incref(json_object_get(details, "undone")));
}

int rewind_undo(const struct caller *caller, const char *workspace, bool force, enum live_runs runs,
                json_t **out)
{
    AUTO_REVIVALS struct buf revivals = {0};
    return start_again(caller, &revivals, undo(caller, workspace, force, runs, &revivals, out),
                       out);
}
