#include "snapd/manage/notes.h"

#include "snapd/history/step.h"

#define EXPLORATION_PREFIX "try"

enum {
    MESSAGE_LIMIT = 4096,
    ACCOUNT_LIMIT = 256 * 1024,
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
        int r = catalog_get(step->store, KEY_STEP(step->record.id, number), &entry);
        if (r < 0)
            return r == -ENOENT ? 0 : r; /* it has expired */
        step->previous = id_parse(json_text(entry, "snapshot"));
        if (!is_incidental(entry))
            break;
    }
    return 0;
}

static int set_message(struct step *step, const char *message, struct error *error)
{
    if (strlen(message) > MESSAGE_LIMIT)
        return FAIL(error, -E2BIG, "the message is longer than %d bytes", MESSAGE_LIMIT);
    return json_put(step->details, "message", json_bytes(message));
}

int note_edit(struct workspace *workspace, const char *message, struct error *error)
{
    struct tree_state state;
    TRY(workspace_save(workspace, &state));
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, "edit");
    TRY(set_message(&step, message, error));
    TRY(start_after_last_step(&step));
    TRY(step_reach(&step, &state));
    if (id_equal(step.previous, step.record.current))
        return 0;
    return step_commit(&step, workspace) ?: store_sync(step.store) ?: 1;
}

int note_exploration(struct workspace *workspace, const char *message, const char *account,
                     struct error *error)
{
    AUTO_JSON json_t *exploration = NULL;
    if (strlen(account) > ACCOUNT_LIMIT)
        return FAIL(error, -E2BIG, "the account is longer than %d bytes", ACCOUNT_LIMIT);
    if (json_decode(account, strlen(account), &exploration) < 0 || !json_is_object(exploration))
        return FAIL(error, -EINVAL, "the account is not a JSON object");
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, "explore");
    TRY(set_message(&step, message, error));
    TRY(json_put(step.details, "exploration", STEAL(exploration)));
    return step_commit(&step, workspace) ?: store_sync(step.store);
}

static int raise_to_name(void *context, const char *key, json_t *workspace)
{
    (void)key;
    json_int_t *last = context;
    const char *name = json_text(workspace, "name") ?: "";
    char *end;
    json_int_t number = strncmp(name, EXPLORATION_PREFIX, strlen(EXPLORATION_PREFIX)) == 0
                            ? strtoll(name + strlen(EXPLORATION_PREFIX), &end, 10)
                            : 0;
    if (number > *last && number < INT32_MAX && *end == '-')
        *last = number;
    return 0;
}

int note_exploration_name(struct history *history, struct phrase *out)
{
    json_int_t number = 0;
    TRY(catalog_each(history->store, KEY_ALL_WORKSPACES, raise_to_name, &number));
    GUARD(&history->lock);
    AUTO_JSON json_t *last = NULL;
    int r = catalog_get(history->store, KEY_LAST_EXPLORATION, &last);
    TRY(r == -ENOENT ? 0 : r);
    number = 1 + (json_int_t)max_u64((uint64_t)number, (uint64_t)json_integer_value(last));
    *out = phrase(EXPLORATION_PREFIX "%lld", number);
    AUTO_BUF struct buf batch = {0};
    return catalog_put(&batch, KEY_LAST_EXPLORATION, json_integer(number))
               ?: store_apply(history->store, &batch);
}
