#include "snapd/workspace/step.h"

#include "fs/base/clock.h"
#include "snapd/workspace/late_writes.h"

#include <stdio.h>

void step_begin(struct step *step, struct store *store, const struct workspace_record *record,
                const char *kind)
{
    *step = (struct step){
        .store = store, .kind = kind, .previous = record->current, .details = json_object()};
    record_copy(record, &step->record);
}

void step_release(struct step *step)
{
    record_release(&step->record);
    json_decref(step->details);
    buf_free(&step->batch);
}

static int load_current(const struct step *step, struct snapshot *out)
{
    *out = (struct snapshot){.removed = true};
    return id_is_set(step->record.current) ? snapshot_load(step->store, step->record.current, out)
                                           : 0;
}

/* An import is itself the first scan of the origin. */
static void follow(struct step *step, const struct snapshot *current,
                   const struct tree_state *state)
{
    struct id id = id_random();
    step->made = (struct snapshot){.id = id,
                                   .state = *state,
                                   .parents = {current->id},
                                   .synced = id_is_set(current->id) ? current->synced : id,
                                   .workspace = step->record.id,
                                   .time = clock_wall()};
    snprintf(step->made.kind, sizeof(step->made.kind), "%s", step->kind);
    step->record.current = id;
}

int step_reach(struct step *step, const struct tree_state *state)
{
    struct snapshot current;
    TRY(load_current(step, &current));
    if (!current.removed && tree_state_same_files(&current.state, state))
        return 0;
    follow(step, &current, state);
    return snapshot_put(&step->batch, &step->made) ?: 1;
}

int step_merge(struct step *step, const struct tree_state *state, const struct merged *merged)
{
    struct snapshot current;
    TRY(load_current(step, &current));
    follow(step, &current, state);
    step->made.parents[1] = merged->from;
    step->made.rules = merged->rules;
    if (merged->syncs)
        step->made.synced = merged->from;
    return snapshot_put_merge(&step->batch, &step->made, merged->scope);
}

int step_sign(json_t *details, const struct caller *caller)
{
    return caller->client ? json_put(details, "client", json_bytes(caller->client)) : 0;
}

bool step_is_callers(const json_t *entry, const struct caller *caller)
{
    const char *client = json_text(entry, "client");
    return !caller->client || (client && strcmp(client, caller->client) == 0);
}

static bool is_merge(const json_t *entry)
{
    const char *kind = json_text(entry, "kind") ?: "";
    return strcmp(kind, "merge") == 0 || strcmp(kind, "update") == 0;
}

/*
 * An undo that keeps later changes descends from the merge that it takes back. Unless it says so,
 * that would look like a revert: merging again would bring nothing, and an apply would carry it on.
 */
static int cancel_undone_merge(struct step *step)
{
    json_int_t undone = json_number(step->details, "undoes");
    if (!undone || !id_is_set(step->made.id))
        return 0;
    AUTO_JSON json_t *entry = NULL;
    struct snapshot before;
    TRY(catalog_get(step->store, KEY_STEP(step->record.id, undone), &entry));
    if (!is_merge(entry))
        return 0;
    TRY(snapshot_load(step->store, id_parse(json_text(entry, "previous")), &before));
    step->made.cancels = id_parse(json_text(entry, "snapshot"));
    step->made.synced = before.synced;
    return snapshot_put(&step->batch, &step->made);
}

int step_finish(struct step *step)
{
    TRY(cancel_undone_merge(step));
    json_int_t now = clock_wall();
    AUTO_JSON json_t *entry = json_pack("{s:s, s:I, s:o, s:o, s:I}", "kind", step->kind, "time",
                                        now, "snapshot", id_json(step->record.current), "previous",
                                        id_json(step->previous), "since", step->record.moved);
    if (!id_equal(step->previous, step->record.current))
        step->record.moved = now;
    if (json_object_update(entry, step->details) < 0)
        return -ENOMEM;
    TRY(catalog_put(&step->batch, KEY_STEP(step->record.id, ++step->record.steps), STEAL(entry)));
    return record_put(&step->batch, &step->record);
}

int step_commit(struct step *step, struct workspace *workspace)
{
    TRY(step_finish(step));
    TRY(store_apply(step->store, &step->batch));
    record_release(&workspace->record);
    record_copy(&step->record, &workspace->record);
    workspace->last_snapshot = clock_steady();
    return 0;
}

int step_unrecorded(const struct workspace *workspace, const char *kind, struct id previous,
                    int cause, struct error *error)
{
    error_format(error, cause, "the %s has changed the files of %s, but could not be recorded",
                 kind, workspace->record.name);
    error_hint(error, "they need no second %s; what they were is kept as @%s", kind, previous.text);
    return -EINPROGRESS;
}

int step_keep(struct workspace *workspace, const struct tree_state *state, const char *kind,
              struct id *out)
{
    AUTO_STEP struct step step;
    step_begin(&step, workspace->daemon->store, &workspace->record, kind);
    int is_new = step_reach(&step, state);
    TRY(is_new);
    if (is_new)
        TRY(step_commit(&step, workspace));
    *out = workspace->record.current;
    return 0;
}

int step_snapshot(struct workspace *workspace, const char *kind, struct id *out)
{
    struct tree_state state;
    workspace->last_snapshot = clock_steady();
    TRY(workspace_save(workspace, &state));
    return step_keep(workspace, &state, kind, out) ?: late_writes_settle(workspace);
}

bool step_is_undoable(const json_t *entry)
{
    static const char *const kinds[] = {"run", "restore", "patch", "protect", "edit"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(json_text(entry, "kind") ?: "", kinds[i]) == 0)
            return true;
    return is_merge(entry);
}
