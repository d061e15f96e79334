/*
 * An agent's tool calls as steps of the directory. The start and the end of each call leave a mark,
 * and a step goes back to the latest one. So what the user changed before a call began is in no
 * step, even where calls overlap or nest.
 */
#include "snapd/directory/directory.h"

#include "fs/merge/content.h"
#include "snapd/workspace/history.h"
#include "snapd/workspace/notes.h"

static int empty_project(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)context;
    (void)before;
    AUTO_STRINGS struct strings names = {0};
    struct inode top;
    TRY(content_find(tree, "", &top) ?: entry_names(tree, top.id, &names));
    ARRAY_EACH (name, &names)
        TRY(path_remove_all(tree, (struct place){top.id, *name}));
    return 0;
}

/* A call that removed the directory itself is a step too. */
static int take_as_empty(struct origin *origin, struct drafts *drafts, struct buf *batch)
{
    struct daemon *daemon = origin->caller->daemon;
    struct volume *volume;
    struct tree_state state;
    struct watch *watch;
    TRY(watch_find(daemon, origin->root, &watch));
    watch_settle(watch, SCAN_WHOLE, NULL);
    TRY(snapshot_load(daemon->store, origin->record.tip, &origin->tip));
    if (origin->tip.removed)
        return 0;
    TRY(drafts_open(drafts, &origin->tip.state, &volume));
    TRY(volume_edit(volume, empty_project, NULL, &state));
    if (tree_state_same_files(&state, &origin->tip.state))
        return 0;
    origin->tip = origin_next(origin, KIND_ORIGIN, &state);
    return snapshot_put(batch, &origin->tip) ?: origin_save(origin, NULL, batch);
}

static json_int_t time_of(struct store *store, struct id id)
{
    struct snapshot snapshot;
    return id_is_set(id) && snapshot_load(store, id, &snapshot) == 0 ? snapshot.time : 0;
}

/* Returns 1 with the snapshot that the tool call began at, if it has changed anything. */
static int find_edit(const struct origin *origin, struct id *start)
{
    struct daemon *daemon = origin->caller->daemon;
    AUTO_WORKSPACE struct workspace *history = NULL;
    TRY(history_open(daemon, origin->root, &history) ?: note_find_start(history, start));
    if (time_of(daemon->store, origin->record.edit_from) > time_of(daemon->store, *start))
        *start = origin->record.edit_from;
    return history_files_differ(history, *start);
}

int directory_note_edit(const struct caller *caller, struct id root, const char *message,
                        struct progress *progress, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_DRAFTS struct drafts drafts = {.daemon = caller->daemon};
    AUTO_BUF struct buf emptying = {0}, batch = {0};
    struct journal_entry step = {KIND_EDIT, .message = message};
    origin.may_be_gone = true;
    origin.has_own_step = message;
    TRY(message ? note_check_message(message, caller->error) : 0);
    TRY(origin_open_id(caller, root, &origin));
    TRY(origin.fd < 0 ? 0 : origin_scan(&origin, &drafts, progress));
    GUARD_SHARED(&caller->daemon->removal_lock);
    TRY(origin.fd < 0 ? take_as_empty(&origin, &drafts, &emptying) : 0);
    bool added = message && TRY(find_edit(&origin, &step.previous));
    origin.record.edit_from = origin.tip.id;
    TRY(origin_save(&origin, added ? &step : NULL, &batch));
    *out = json_pack("{s:o, s:o, s:b}", "workspace",
                     record_name_json(caller->daemon->store, history_id(root)), "snapshot",
                     id_as_ref(origin.tip.id), "added", added);
    return added ? store_sync(caller->daemon->store) : 0;
}
