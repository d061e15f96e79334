#include "snapd/workspace/notes.h"

#include "snapd/workspace/authorship.h"
#include "snapd/workspace/journal.h"
#include "snapd/workspace/step.h"

#define EXPLORATION_PREFIX "try"

enum {
    MESSAGE_LIMIT = 4096,
    SUMMARY_LIMIT = 256 * 1024,
};

/* A checkpoint may fall in the middle of an edit, and must not split it. */
static bool is_incidental(const json_t *entry)
{
    const char *kind = json_text(entry, "kind") ?: "";
    return strcmp(kind, "checkpoint") == 0 || strcmp(kind, "auto") == 0 ||
           strcmp(kind, "explore") == 0;
}

static int start_after_last_step(struct step *step)
{
    for (json_int_t number = step->record.steps; number > 0; number--) {
        AUTO_JSON json_t *entry = NULL;
        int r = journal_step_at(step->store, step->record.id, &number, &entry);
        if (r < 0)
            return r == -ENOENT ? 0 : r; /* it has expired */
        step->previous = id_parse(json_text(entry, "snapshot"));
        if (!is_incidental(entry))
            break;
    }
    return 0;
}

static int check_message(const char *message, struct error *error)
{
    return strlen(message) > MESSAGE_LIMIT
               ? FAIL(error, -E2BIG, "the message is longer than %d bytes", MESSAGE_LIMIT)
               : 0;
}

static int set_message(struct step *step, const char *message, struct error *error)
{
    return check_message(message, error) ?: json_put(step->details, "message", json_bytes(message));
}

/* Their marks tell what in the step is theirs. */
static int name_runs_beside(struct workspace *workspace, struct step *step)
{
    AUTO_ARRAY struct run_numbers runs = {0};
    AUTO_JSON json_t *beside = json_array();
    TRY(authors_list(volume_authors(workspace->volume), &runs));
    ARRAY_EACH (run, &runs) {
        json_int_t parts;
        TRY(authorship_count_parts(workspace, *run, &parts));
        TRY(json_push(beside, json_pack("{s:I, s:I}", "run", (json_int_t)*run, "marks", parts)));
    }
    return runs.count ? json_put(step->details, "beside", STEAL(beside)) : 0;
}

int note_edit(struct workspace *workspace, const char *message, struct error *error)
{
    struct tree_state state;
    TRY(workspace_open_volume(workspace));
    authors_store_always(volume_authors(workspace->volume));
    TRY(workspace_save(workspace, &state));
    AUTO_STEP struct step step;
    step_begin(&step, workspace->daemon->store, &workspace->record, "edit");
    TRY(set_message(&step, message, error));
    TRY(start_after_last_step(&step) ?: name_runs_beside(workspace, &step));
    TRY(step_reach(&step, &state));
    if (id_equal(step.previous, step.record.current))
        return 0;
    return step_commit(&step, workspace) ?: store_sync(step.store) ?: 1;
}

struct own_edit {
    struct workspace *workspace;
    volume_editor *edit;
    void *context;
    struct id previous;
};

static int edit_and_keep(void *context, struct tree *tree, const struct tree_state *before)
{
    struct own_edit *own = context;
    TRY(own->edit(own->context, tree, before));
    return step_keep(own->workspace, before, "auto", &own->previous);
}

static int journal_edit(const struct caller *caller, struct workspace *workspace,
                        const char *message, const struct tree_state *after)
{
    AUTO_STEP struct step step;
    step_begin(&step, workspace->daemon->store, &workspace->record, "edit");
    TRY(set_message(&step, message, caller->error) ?: step_sign(step.details, caller));
    TRY(step_reach(&step, after));
    return step_commit(&step, workspace) ?: store_sync(step.store);
}

int note_own_edit(const struct caller *caller, struct workspace *workspace, const char *message,
                  volume_editor *edit, void *context)
{
    struct own_edit own = {.workspace = workspace, .edit = edit, .context = context};
    struct tree_state after;
    TRY(check_message(message, caller->error));
    TRY(workspace_edit(workspace, edit_and_keep, &own, &after));
    int r = journal_edit(caller, workspace, message, &after);
    return r < 0 ? step_unrecorded(workspace, "edit", own.previous, r, caller->error) : 0;
}

int note_exploration(struct workspace *workspace, const char *message, const char *summary,
                     struct error *error)
{
    AUTO_JSON json_t *exploration = NULL;
    if (strlen(summary) > SUMMARY_LIMIT)
        return FAIL(error, -E2BIG, "the account is longer than %d bytes", SUMMARY_LIMIT);
    if (json_decode(summary, strlen(summary), &exploration) < 0 || !json_is_object(exploration))
        return FAIL(error, -EINVAL, "the account is not a JSON object");
    AUTO_STEP struct step step;
    step_begin(&step, workspace->daemon->store, &workspace->record, "explore");
    TRY(set_message(&step, message, error));
    TRY(json_put(step.details, "exploration", STEAL(exploration)));
    return step_commit(&step, workspace) ?: store_sync(step.store);
}

static int raise_to_name(void *context, const char *key, json_t *workspace)
{
    (void)key;
    json_int_t *last = context;
    const char *name = json_text(workspace, "name") ?: "";
    if (strncmp(name, EXPLORATION_PREFIX, strlen(EXPLORATION_PREFIX)) != 0)
        return 0;
    char *end;
    json_int_t number = strtoll(name + strlen(EXPLORATION_PREFIX), &end, 10);
    if (number > *last && number < INT32_MAX && *end == '-')
        *last = number;
    return 0;
}

int note_exploration_name(struct daemon *daemon, struct phrase *out)
{
    json_int_t number = 0;
    TRY(catalog_each(daemon->store, KEY_ALL_WORKSPACES, raise_to_name, &number));
    GUARD(&daemon->lock);
    AUTO_JSON json_t *last = NULL;
    int r = catalog_get(daemon->store, KEY_LAST_EXPLORATION, &last);
    TRY(r == -ENOENT ? 0 : r);
    number = 1 + (json_int_t)max_u64((uint64_t)number, (uint64_t)json_integer_value(last));
    *out = phrase(EXPLORATION_PREFIX "%lld", number);
    AUTO_BUF struct buf batch = {0};
    return catalog_put(&batch, KEY_LAST_EXPLORATION, json_integer(number))
               ?: store_apply(daemon->store, &batch);
}
