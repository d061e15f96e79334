#include "snapd/history/step.h"

#include "fs/base/clock.h"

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

int step_reach(struct step *step, const struct tree_state *state)
{
    struct snapshot current = {.removed = true};
    if (id_is_set(step->record.current))
        TRY(snapshot_load(step->store, step->record.current, &current));
    if (!current.removed && tree_state_same_files(&current.state, state))
        return 0;
    struct snapshot snapshot = {.id = id_random(),
                                .state = *state,
                                .parents = {step->record.current},
                                .workspace = step->record.id,
                                .time = clock_wall()};
    snprintf(snapshot.kind, sizeof(snapshot.kind), "%s", step->kind);
    TRY(snapshot_put(&step->batch, &snapshot));
    step->record.current = snapshot.id;
    return 1;
}

int step_finish(struct step *step)
{
    AUTO_JSON json_t *entry =
        json_pack("{s:s, s:I, s:o, s:o}", "kind", step->kind, "time", (json_int_t)clock_wall(),
                  "snapshot", id_json(step->record.current), "previous", id_json(step->previous));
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

int step_keep(struct workspace *workspace, const struct tree_state *state, const char *kind,
              struct id *out)
{
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, kind);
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
    return step_keep(workspace, &state, kind, out);
}

bool step_is_undoable(const json_t *entry)
{
    const char *kind = json_text(entry, "kind") ?: "";
    return strcmp(kind, "run") == 0 || strcmp(kind, "restore") == 0;
}
