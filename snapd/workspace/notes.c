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
static bool is_incidental(enum step_kind kind)
{
    return kind == KIND_CHECKPOINT || kind == KIND_AUTO || kind == KIND_EXPLORE;
}

int note_find_start(const struct workspace *workspace, struct id *out)
{
    *out = workspace->record.current;
    for (json_int_t number = workspace->record.steps; number > 0; number--) {
        AUTO_JOURNAL_ENTRY struct journal_entry entry = {0};
        if (!TRY(was_found(
                journal_step_at(workspace->daemon->store, workspace->id, &number, &entry))))
            return 0; /* it has expired */
        *out = entry.snapshot;
        if (!is_incidental(entry.kind))
            break;
    }
    return 0;
}

int note_check_message(const char *message, struct error *error)
{
    return strlen(message) > MESSAGE_LIMIT
               ? FAIL(error, -E2BIG, "the message is longer than %d bytes", MESSAGE_LIMIT)
               : 0;
}

/* Their marks tell which changes in the step are theirs. */
static int list_live_runs(struct workspace *workspace, struct live_run_list *out)
{
    AUTO_ARRAY struct run_numbers runs = {0};
    TRY(authors_list(volume_authors(workspace->volume), &runs));
    ARRAY_EACH (run, &runs) {
        struct live_run live = {.run = *run};
        TRY(authorship_count_parts(workspace, *run, &live.marks) ?: ARRAY_PUSH(out, live));
    }
    return 0;
}

int note_edit(struct workspace *workspace, const char *message, struct error *error)
{
    struct tree_state state;
    TRY(workspace_open_volume(workspace));
    authors_store_always(volume_authors(workspace->volume));
    TRY(workspace_save(workspace, &state));
    AUTO_ARRAY struct live_run_list runs = {0};
    TRY(note_check_message(message, error) ?: list_live_runs(workspace, &runs));
    AUTO_STEP struct step step = step_begin(
        workspace, (struct journal_entry){.kind = KIND_EDIT, .message = message, .beside = runs});
    TRY(note_find_start(workspace, &step.entry.previous));
    TRY(step_reach(&step, &state));
    if (id_equal(step.entry.previous, step.record.current))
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
    return step_keep(own->workspace, before, KIND_AUTO, &own->previous);
}

static int reach_edited(void *context, struct step *step, const struct tree_state *after)
{
    (void)context;
    TRY(step_reach(step, after));
    return 1;
}

int note_own_edit(const struct caller *caller, struct workspace *workspace, const char *message,
                  volume_editor *edit, void *context)
{
    struct own_edit own = {.workspace = workspace, .edit = edit, .context = context};
    struct tree_state after;
    TRY(note_check_message(message, caller->error));
    struct journal_entry entry = {.kind = KIND_EDIT, .message = message, .client = caller->client};
    TRY(step_perform(workspace,
                     (struct step_edit){entry, edit_and_keep, reach_edited, &own, IF_FULL_FAIL},
                     &after));
    int r = store_sync(workspace->daemon->store);
    return r < 0 ? step_unrecorded(workspace, KIND_EDIT, own.previous, r, caller->error) : 0;
}

int note_exploration(struct workspace *workspace, const char *message, const char *summary,
                     struct error *error)
{
    AUTO_JSON json_t *exploration = NULL;
    if (strlen(summary) > SUMMARY_LIMIT)
        return FAIL(error, -E2BIG, "the account is longer than %d bytes", SUMMARY_LIMIT);
    if (json_decode(summary, strlen(summary), &exploration) < 0 || !json_is_object(exploration))
        return FAIL(error, -EINVAL, "the account is not a JSON object");
    TRY(note_check_message(message, error));
    AUTO_STEP struct step step = step_begin(
        workspace, (struct journal_entry){
                       .kind = KIND_EXPLORE, .message = message, .exploration = exploration});
    return step_commit(&step, workspace) ?: store_sync(step.store);
}

static int raise_to_name(void *context, const char *key, void *record)
{
    (void)key;
    json_int_t *last = context;
    const char *name = ((const struct workspace_record *)record)->name;
    if (!starts_with(name, EXPLORATION_PREFIX))
        return 0;
    char *end;
    json_int_t number = strtoll(name + strlen(EXPLORATION_PREFIX), &end, 10);
    if (number > *last && number < INT32_MAX && *end == '-')
        *last = number;
    return 0;
}

int note_exploration_name(struct daemon *daemon, struct phrase *out)
{
    json_int_t number = 0, last = 0;
    TRY(catalog_scan(daemon->store, KEY_ALL_WORKSPACES, &workspace_record_schema, raise_to_name,
                     &number));
    GUARD(&daemon->lock);
    TRY(ok_if_missing(catalog_get_number(daemon->store, KEY_LAST_EXPLORATION, &last)));
    number = 1 + (json_int_t)max_u64((uint64_t)number, (uint64_t)last);
    *out = phrase(EXPLORATION_PREFIX "%lld", number);
    AUTO_BUF struct buf batch = {0};
    return catalog_put_number(&batch, KEY_LAST_EXPLORATION, number)
               ?: store_apply(daemon->store, &batch);
}
