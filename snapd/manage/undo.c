/*
 * Undo finds the latest step that changed something, and reverts that step's paths alone. It goes
 * by the journal and not by snapshots' parents, so that repeating it walks further back.
 */
#include "snapd/manage/rewinding.h"

#include "fs/merge/diff.h"
#include "fs/merge/graft.h"
#include "snapd/history/step.h"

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

static int refuse_unsaved(const struct rewind *rewind, json_int_t run)
{
    struct error *error = rewind->caller->error;
    error_format(error, 0, "what r%lld changed is not known, since it could not be stored", run);
    error_hint(error, "\"snapfs restore %s r%lld@before\" takes it back; --force passes over it",
               rewind->workspace->record.name, run);
    return -ENOTEMPTY;
}

/*
 * Walks back through the journal. An undo names the step it took back, and all after that are done.
 */
static int find_step(struct rewind *rewind, json_int_t *number, json_t **out)
{
    const struct workspace_record *record = &rewind->workspace->record;
    for (*number = record->steps; *number > 0; --*number) {
        AUTO_JSON json_t *entry = NULL;
        int r = catalog_get(rewind->caller->history->store, KEY_STEP(record->id, *number), &entry);
        if (r == -ENOENT)
            break; /* it has expired, and undo skips no step */
        TRY(r);
        if (json_flag(entry, "unsaved") && !rewind->force)
            return refuse_unsaved(rewind, json_number(entry, "run"));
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
    return FAIL_HINT(
        rewind->caller->error, -ENOENT,
        "undo takes back runs, restores, merges and updates; restore goes to any snapshot",
        "there is nothing to undo in %s", record->name);
}

/* The paths that the step touched, as keys; true where undoing it removes all below as well. */
struct touched {
    json_t *paths;
    struct error *error;
    const char *step;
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
                     "%s%s has changed since %s, which is the step to be undone",
                     user_path_prefix(difference->where.area),
                     *difference->where.path ? difference->where.path : ".", touched->step);
}

static int check_no_clash(const struct rewind *rewind, const struct tree *present)
{
    AUTO_JSON json_t *paths = json_object();
    struct touched touched = {paths, rewind->caller->error, rewind->step_name.text};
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

/* Restore is named first: a database does not survive the loss of some of its writes. */
static int refuse_overlapped(const struct rewind *rewind)
{
    struct error *error = rewind->caller->error;
    const char *run = rewind->step_name.text;
    error_format(error, 0, "another run overlapped %s, so their changes cannot be told apart", run);
    error_hint(error,
               "\"snapfs restore %s %s@before\" takes everything back, as a database needs; "
               "--force undoes what both changed meanwhile",
               rewind->workspace->record.name, run);
    return -ENOTEMPTY;
}

/* A run that began after the step, and is to be ended for good, may be what the user means. */
static int check_no_later_run(const struct rewind *rewind, const json_t *entry, enum live_runs runs,
                              const struct tree *present)
{
    for (const struct run *run = rewind->workspace->runs; run; run = run->next) {
        if (runs == RUNS_KEEP || (runs == RUNS_RESTART && run->detached) || run->recorded ||
            json_number(run->record, "started") < json_number(entry, "time"))
            continue;
        AUTO_TREE struct tree before = {0};
        TRY(snapshot_open(rewind->caller->history, id_parse(json_text(run->record, "before")),
                          &before));
        int changed = diff_all_areas(&before, present, DIFF_LINKS_TOO, diff_stop_at_first, NULL);
        TRY(changed);
        if (changed)
            return FAIL_HINT(rewind->caller->error, -ENOTEMPTY,
                             "kill it, and undo takes it back first; --force passes over it",
                             "r%lld began after %s, and files have changed while it runs",
                             run->number, rewind->step_name.text);
    }
    return 0;
}

/*
 * A run that only wrote a log in the home is a step too, and its undoing must not look like none.
 */
static int describe_undone(struct store *store, json_int_t run, json_t *undone, json_t *result)
{
    AUTO_JSON json_t *record = NULL;
    int r = run ? catalog_get(store, KEY_RUN(run), &record) : 0;
    TRY(r == -ENOENT ? 0 : r);
    TRY(json_put(result, "command",
                 json_incref(json_object_get(record, "command") ?: json_null())));
    TRY(json_put(result, "changed",
                 json_incref(json_object_get(record, "changed") ?: json_null())));
    return json_put(result, "undone", json_incref(undone));
}

static int undo(const struct caller *caller, const char *workspace, bool force, enum live_runs runs,
                struct buf *revivals, json_t **out)
{
    GUARD_SHARED(&caller->history->removal_lock);
    AUTO(rewind_release)
    struct rewind rewind = {.caller = caller, .force = force, .revivals = revivals};
    TRY(workspace_open(caller, workspace, &rewind.workspace));
    TRY(runs == RUNS_REFUSE ? rewind_settle_runs(&rewind, runs) : 0);
    AUTO_JSON json_t *entry = NULL;
    json_int_t number;
    TRY(find_step(&rewind, &number, &entry));
    json_int_t run = json_number(entry, "run");
    rewind.step_name = run ? run_name(run) : phrase("the last %s", json_text(entry, "kind"));
    if (json_flag(entry, "overlapped") && !force)
        return refuse_overlapped(&rewind);
    /* The step is chosen and checked first: a run that is stopped becomes a step of its own. */
    AUTO_TREE struct tree present = {0};
    if (rewind.workspace->runs && !force) {
        TRY(workspace_view(rewind.workspace, &present));
        TRY(check_no_later_run(&rewind, entry, runs, &present));
        TRY(check_no_clash(&rewind, &present));
    }
    TRY(rewind_settle_runs(&rewind, runs));
    AUTO_JSON json_t *details =
        json_pack("{s:I, s:o}", "undoes", number, "undone",
                  run ? run_name_json(run) : json_bytes(json_text(entry, "kind")));
    TRY(rewind_perform(&rewind, edit_undo, "undo", details, out));
    return describe_undone(caller->history->store, run, json_object_get(details, "undone"), *out);
}

int rewind_undo(const struct caller *caller, const char *workspace, bool force, enum live_runs runs,
                json_t **out)
{
    AUTO_REVIVALS struct buf revivals = {0};
    return rewind_start_again(caller, &revivals,
                              undo(caller, workspace, force, runs, &revivals, out), out);
}
