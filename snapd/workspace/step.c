#include "snapd/workspace/step.h"

#include "fs/base/clock.h"
#include "snapd/workspace/late_writes.h"

struct step step_begin_at(struct store *store, const struct workspace_record *record,
                          struct journal_entry entry)
{
    entry.previous = record->current;
    return (struct step){.store = store, .record = *record, .entry = entry};
}

struct step step_begin(const struct workspace *workspace, struct journal_entry entry)
{
    return step_begin_at(workspace->daemon->store, &workspace->record, entry);
}

void step_release(struct step *step)
{
    buf_free(&step->batch);
}

static int load_current(const struct step *step, struct snapshot *out)
{
    *out = (struct snapshot){.removed = true};
    return id_is_set(step->record.current) ? snapshot_load(step->store, step->record.current, out)
                                           : 0;
}

/* An import is itself the first scan of the origin. */
static void make_snapshot(struct step *step, const struct snapshot *current,
                          const struct tree_state *state)
{
    struct id id = id_random();
    step->made = (struct snapshot){.id = id,
                                   .state = *state,
                                   .parents = {current->id},
                                   .synced = id_is_set(current->id) ? current->synced : id,
                                   .workspace = step->record.id,
                                   .time = clock_wall(),
                                   .growth = step->record.growth,
                                   .kind = step->entry.kind};
    step->record.current = id;
}

int step_reach(struct step *step, const struct tree_state *state)
{
    struct snapshot current;
    TRY(load_current(step, &current));
    if (!current.removed && tree_state_same_files(&current.state, state))
        return 0;
    make_snapshot(step, &current, state);
    return snapshot_put(&step->batch, &step->made) ?: 1;
}

int step_merge(struct step *step, const struct tree_state *state, const struct merged *merged)
{
    struct snapshot current;
    TRY(load_current(step, &current));
    make_snapshot(step, &current, state);
    step->made.parents[1] = merged->from;
    step->made.rules = merged->rules;
    if (merged->syncs)
        step->made.synced = merged->from;
    return snapshot_put_merge(&step->batch, &step->made, &merged->scope);
}

/*
 * An undo that keeps later changes descends from the merge that it takes back. Unless it says so,
 * that would look like a revert: merging again would bring nothing, and an apply would carry it on.
 */
static int cancel_undone_merge(struct step *step)
{
    if (!step->entry.undoes || !id_is_set(step->made.id))
        return 0;
    AUTO_JOURNAL_ENTRY struct journal_entry undone = {0};
    struct snapshot before;
    TRY(journal_entry_load(step->store, step->record.id, step->entry.undoes, &undone));
    if (undone.kind != KIND_MERGE && undone.kind != KIND_UPDATE)
        return 0;
    TRY(snapshot_load(step->store, undone.previous, &before));
    step->made.cancels = undone.snapshot;
    step->made.synced = before.synced;
    return snapshot_put(&step->batch, &step->made);
}

int step_finish(struct step *step)
{
    TRY(cancel_undone_merge(step));
    struct journal_entry *entry = &step->entry;
    entry->time = clock_wall();
    entry->snapshot = step->record.current;
    entry->since = step->record.moved;
    if (!id_equal(entry->previous, entry->snapshot))
        step->record.moved = entry->time;
    TRY(catalog_save(&step->batch, KEY_STEP(step->record.id, ++step->record.steps),
                     &journal_entry_schema, entry));
    return record_put(&step->batch, &step->record);
}

int step_commit(struct step *step, struct workspace *workspace)
{
    TRY(step_finish(step));
    TRY(store_apply(step->store, &step->batch));
    workspace->record = step->record;
    workspace->last_snapshot = clock_steady();
    return 0;
}

struct performance {
    struct workspace *workspace;
    struct step_edit edit;
};

static int record_with_files(void *context, const struct tree_state *after, const struct buf *head)
{
    const struct performance *performance = context;
    const struct step_edit *edit = &performance->edit;
    AUTO_STEP struct step step = step_begin(performance->workspace, edit->entry);
    TRY(buf_add(&step.batch, buf_text(head), head->length));
    return TRY(edit->reach(edit->context, &step, after))
               ? step_commit(&step, performance->workspace)
               : store_apply(step.store, head);
}

static int edit_as_step(void *context, struct tree *tree, const struct tree_state *before)
{
    const struct performance *performance = context;
    volume_record_edit_with(performance->workspace->volume,
                            (struct volume_recorder){record_with_files, context});
    performance->workspace->record.growth = tree->growth; /* the edit may keep `before` */
    TRY(performance->edit.edit(performance->edit.context, tree, before));
    performance->workspace->record.growth = tree->growth;
    return 0;
}

int step_perform(struct workspace *workspace, struct step_edit edit, struct tree_state *after)
{
    struct performance performance = {workspace, edit};
    return workspace_perform(
        workspace, (struct workspace_edit){edit_as_step, &performance, true, edit.if_full}, after);
}

int step_unrecorded(const struct workspace *workspace, enum step_kind kind, struct id previous,
                    int cause, struct error *error)
{
    error_format(error, cause, "the %s has changed the files of %s, but could not be recorded",
                 kind_names[kind], workspace->record.name);
    error_hint(error, "do not repeat the %s; the earlier state is kept as @%s", kind_names[kind],
               previous.text);
    return -EINPROGRESS;
}

int step_keep(struct workspace *workspace, const struct tree_state *state, enum step_kind kind,
              struct id *out)
{
    AUTO_STEP struct step step = step_begin(workspace, (struct journal_entry){.kind = kind});
    if (TRY(step_reach(&step, state)))
        TRY(step_commit(&step, workspace));
    *out = workspace->record.current;
    return 0;
}

int step_snapshot(struct workspace *workspace, enum step_kind kind, struct id *out)
{
    struct tree_state state;
    workspace->last_snapshot = clock_steady();
    TRY(workspace_save(workspace, &state));
    return step_keep(workspace, &state, kind, out) ?: late_writes_settle(workspace);
}
