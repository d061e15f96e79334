#include "snapd/workspace/snapshot.h"

#include "fs/base/clock.h"
#include "snapd/workspace/step.h"

enum {
    MESSAGE_MAX = 64 * 1024
};

/* Returns 1 if the label is new to this snapshot. */
static int add_label(struct step *step, const struct snapshot_request *request, struct error *error)
{
    struct catalog_key key = KEY_LABEL(step->record.id, request->label);
    struct id taken;
    int r = catalog_get_id(step->store, key, &taken);
    TRY(ok_if_missing(r));
    if (r == 0 && id_equal(taken, step->record.current))
        return 0;
    if (r == 0 && !request->force)
        return FAIL_HINT(error, -EEXIST, "choose another label, or add --force to move it",
                         "%s@%s already names @%s", step->record.name, request->label, taken.text);
    step->entry.label = request->label;
    return catalog_put_id(&step->batch, key, step->record.current) ?: 1;
}

/* One that the user took does not expire by itself. Returns 1 if it was not taken before. */
static int note_taken(struct step *step)
{
    if (TRY(catalog_has(step->store, KEY_TAKEN(step->record.id, step->record.current))))
        return 0;
    return snapshot_put_taken(&step->batch, step->record.id, step->record.current) ?: 1;
}

static int check_request(const struct snapshot_request *request, struct error *error)
{
    if (request->message && strlen(request->message) > MESSAGE_MAX)
        return FAIL(error, -E2BIG, "the message is longer than %d bytes", MESSAGE_MAX);
    return request->label ? label_check(request->label, error) : 0;
}

int snapshot_check(const struct workspace *workspace, const struct snapshot_request *request,
                   struct error *error)
{
    AUTO_STEP struct step step = step_begin(workspace, (struct journal_entry){0});
    TRY(check_request(request, error));
    TRY(request->label ? add_label(&step, request, error) : 0);
    return 0;
}

int snapshot_create(struct workspace *workspace, const struct snapshot_request *request,
                    struct error *error)
{
    bool has_volume = !workspace->record.is_directory;
    struct tree_state state;
    TRY(check_request(request, error));
    TRY(has_volume ? workspace_save(workspace, &state) : 0);
    AUTO_STEP struct step step = step_begin(
        workspace, (struct journal_entry){.kind = KIND_SNAPSHOT, .message = request->message});
    TRY(has_volume ? step_reach(&step, &state) : 0);
    int labelled = TRY(request->label ? add_label(&step, request, error) : 0);
    int taken = TRY(note_taken(&step));
    return taken || labelled || request->message ? step_commit(&step, workspace) : 0;
}

int snapshot_describe(const struct workspace *workspace, const struct snapshot_request *request,
                      json_t **out)
{
    *out = json_pack("{s:s, s:o, s:o}", "workspace", workspace->record.name, "snapshot",
                     id_as_ref(workspace->record.current), "label", json_bytes(request->label));
    return *out ? 0 : -ENOMEM;
}
