/*
 * A step lies between two snapshots, and others may have written between them too. A run's marks
 * say who changed each path. A merge, patch or edit that was made during the run is a step with
 * snapshots of its own, so for its paths undo goes back to what that step left, and for a
 * database to all of its files as they were then.
 */
#include "snapd/rollback/undo_work.h"

#include "fs/base/clock.h"
#include "fs/merge/database.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/journal.h"
#include "snapd/workspace/refs.h"

void work_release(struct work *work)
{
    journal_entry_release(&work->entry);
    run_record_release(&work->record);
    tree_release(&work->before);
    tree_release(&work->after);
    tree_release(&work->inner);
    tree_release(&work->source);
    ARRAY_EACH (marks, &work->marks)
        marks_release(marks);
    ARRAY_FREE(&work->marks);
    *work = (struct work){0};
}

int work_begin(struct store *store, json_int_t number, struct journal_entry *entry,
               struct work *out)
{
    json_int_t run = entry->run;
    out->number = number;
    out->name = run ? run_name(run) : phrase("the last %s", kind_names[entry->kind]);
    out->entry = *entry;
    *entry = (struct journal_entry){0};
    int r = run ? run_record_load(store, run, &out->record) : -ENOENT;
    out->has_record = r == 0;
    return ok_if_missing(r);
}

int work_report(const struct work *work, json_t *result)
{
    json_int_t time = work->entry.time;
    return json_put(result, "undone_from", json_bytes(work->entry.from))
               ?: json_put(result, "undone_time", json_bytes(time ? clock_text(time).text : NULL));
}

/* Whether its run has written since its step, with no later step to show for it yet. */
static bool work_is_unsettled(struct workspace *workspace, const struct work *work)
{
    struct author_status status;
    return workspace->volume &&
           authors_status(volume_authors(workspace->volume), work->entry.run, &status) == 0 &&
           status.wrote;
}

/* Whether a step changed files in a way that a run which was live then must not be blamed for. */
static bool is_inner_step(const struct journal_entry *entry)
{
    return !id_equal(entry->snapshot, entry->previous) && !entry->run &&
           (kind_is_undoable(entry->kind) || entry->kind == KIND_SYNC || entry->undoes);
}

/* For a run without marks, `start` is moved on to the last step that was made while it lived. */
static int skip_inner_steps(struct workspace *workspace, const struct work *work, struct id *start)
{
    for (json_int_t number = work->number - 1; number > 0; number--) {
        AUTO_JOURNAL_ENTRY struct journal_entry entry = {0};
        int r = journal_step_at(workspace->daemon->store, workspace->id, &number, &entry);
        if (r < 0)
            return ok_if_missing(r); /* it has expired */
        if (entry.time < work->record.started)
            break;
        if (is_inner_step(&entry))
            *start = entry.snapshot;
        if (id_equal(entry.snapshot, *start))
            break;
    }
    return 0;
}

struct inner_step {
    struct id previous, snapshot;
};

DEFINE_ARRAY(inner_steps, struct inner_step);

/*
 * Lists the steps made during the run, newest first. Leaves out those that were undone again, and
 * edits through the mount, which the marks cover.
 */
static int list_inner_steps(struct workspace *workspace, struct work *work, json_int_t last,
                            struct inner_steps *out)
{
    json_int_t began = work->record.began;
    AUTO_MAP struct map undone = {0};
    for (json_int_t number = last; number > began; number--) {
        AUTO_JOURNAL_ENTRY struct journal_entry entry = {0};
        int r = journal_step_at(workspace->daemon->store, workspace->id, &number, &entry);
        work->inner_expired = r == -ENOENT && number > began;
        if (r < 0 || number <= began)
            return ok_if_missing(r);
        json_int_t undoes = entry.undoes;
        if (!is_inner_step(&entry) || entry.beside.count || map_get(&undone, (uint64_t)number))
            continue;
        TRY(undoes > began ? map_set(&undone, (uint64_t)undoes, 1)
                           : ARRAY_PUSH(out, (struct inner_step){entry.previous, entry.snapshot}));
    }
    return 0;
}

static int add_inner_step(struct daemon *daemon, struct inner_step entry, struct work *work)
{
    AUTO_TREE struct tree previous = {0}, reached = {0};
    int r = snapshot_open(daemon, entry.previous, &previous)
                ?: snapshot_open(daemon, entry.snapshot, &reached);
    work->inner_expired |= r == -ENOENT;
    if (r < 0)
        return ok_if_missing(r);
    tree_release(&work->inner);
    tree_clone(&reached, &work->inner);
    AUTO_TREE struct tree so_far;
    tree_clone(&work->source, &so_far);
    AUTO_GRAFT struct graft graft = {.tree = &work->source, .source = &reached};
    return diff_all_areas(&previous, &reached, DIFF_LINKS_TOO, database_graft_difference,
                          &(struct whole_graft){&graft, &so_far});
}

static int add_inner_steps(struct workspace *workspace, struct work *work, json_int_t last)
{
    AUTO_ARRAY struct inner_steps steps = {0};
    TRY(list_inner_steps(workspace, work, last, &steps));
    for (size_t i = steps.count; i-- > 0;)
        TRY(add_inner_step(workspace->daemon, steps.items[i], work));
    return 0;
}

static int add_marks(struct store *store, json_int_t run, json_int_t parts, struct work *work)
{
    TRY(ARRAY_PUSH(&work->marks, (struct marks){0}));
    return authorship_load(store, run, parts, ARRAY_LAST(&work->marks));
}

/* A run whose marks have expired before the edit had changed nothing. */
static int add_marks_beside(struct store *store, struct work *work)
{
    ARRAY_EACH (live, &work->entry.beside) {
        TRY(ok_if_missing(add_marks(store, live->run, live->marks, work)));
    }
    work->alone = !work->marks.count;
    return 0;
}

static int open_snapshot(struct daemon *daemon, const struct work *work, struct id id,
                         struct snapshot *out, struct error *error)
{
    TRY(snapshot_load(daemon->store, id, out));
    return out->removed ? FAIL(error, -ENOENT, "%s cannot be undone: the snapshot @%s was removed",
                               work->name.text, id.text)
                        : 0;
}

static int open_start(struct daemon *daemon, struct work *work, struct id id, struct error *error)
{
    TRY(open_snapshot(daemon, work, id, &work->start, error));
    tree_open(engine_pool(daemon->engine), &work->start.state, &work->before);
    tree_clone(&work->before, &work->source);
    tree_clone(&work->before, &work->inner);
    return 0;
}

static int open_unsettled(struct workspace *workspace, struct work *work, struct error *error)
{
    TRY(open_start(workspace->daemon, work, work->entry.previous, error));
    TRY(workspace_view(workspace, &work->after));
    TRY(ARRAY_PUSH(&work->marks, (struct marks){0}));
    TRY(authors_copy_marks(volume_authors(workspace->volume), work->entry.run,
                           ARRAY_LAST(&work->marks)));
    return add_inner_steps(workspace, work, workspace->record.steps) ?: 1;
}

int work_open(struct workspace *workspace, struct work *work, struct error *error)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct daemon *daemon = workspace->daemon;
    if (work_is_unsettled(workspace, work))
        return open_unsettled(workspace, work, error);
    AUTO_JOURNAL_ENTRY struct journal_entry late = {0};
    TRY(work->late ? journal_entry_load(daemon->store, workspace->id, work->late, &late) : 0);
    struct id start = work->entry.previous, end = work->late ? late.snapshot : work->entry.snapshot;
    if (work_is_unmarked(work) && !id_equal(start, end))
        TRY(skip_inner_steps(workspace, work, &start));
    if (id_equal(start, end))
        return 0;
    struct snapshot reached;
    TRY(open_snapshot(daemon, work, end, &reached, error));
    TRY(open_start(daemon, work, start, error));
    work->end = reached.state;
    tree_open(engine_pool(daemon->engine), &work->end, &work->after);
    json_int_t parts = work->late ? late.marks : work->record.marks;
    if (parts == 0)
        return add_marks_beside(daemon->store, work) ?: 1;
    TRY(add_marks(daemon->store, work->entry.run, parts, work));
    return add_inner_steps(workspace, work, work->late ?: work->number) ?: 1;
}

static int marks_across(const struct work *work, const struct marks *marks, struct tree_path where)
{
    int before = marks_of_path(marks, &work->before, &work->after, where),
        inner = marks_of_path(marks, &work->inner, &work->after, where),
        after = marks_of_path(marks, &work->after, &work->before, where);
    TRY(before);
    TRY(inner);
    TRY(after);
    return before | inner | after;
}

static int owner_in_run(const struct work *work, struct tree_path where)
{
    int by = TRY(marks_across(work, work->marks.items, where));
    bool shared = by & MARK_OTHER || (by & MARK_STEP && work->inner_expired);
    return !(by & MARK_OWN) ? OWNER_OTHER : shared ? OWNER_BOTH : OWNER_STEP;
}

/* An edit through the mount is whatever no run has written. */
static int owner_in_edit(const struct work *work, struct tree_path where)
{
    enum owner owner = OWNER_STEP;
    ARRAY_EACH (marks, &work->marks) {
        int by = TRY(marks_across(work, marks, where));
        if (by & MARK_OWN && !(by & MARK_OTHER))
            return OWNER_OTHER;
        if (by & MARK_OWN)
            owner = OWNER_BOTH;
    }
    return (int)owner;
}

struct walk {
    const struct work *work;
    work_visitor *visit;
    void *context;
};

static int visit_with_owner(void *context, const struct difference *difference)
{
    const struct walk *walk = context;
    const struct work *work = walk->work;
    int owner = TRY(work->alone        ? OWNER_STEP
                    : work->has_record ? owner_in_run(work, difference->where)
                                       : owner_in_edit(work, difference->where));
    return walk->visit(walk->context, difference, owner);
}

int work_each(const struct work *work, work_visitor *visit, void *context)
{
    return diff_all_areas(&work->source, &work->after, DIFF_LINKS_TOO, visit_with_owner,
                          &(struct walk){work, visit, context});
}
