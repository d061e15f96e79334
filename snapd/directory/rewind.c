/*
 * Each attempt checkpoints the directory, plans from that, stages the difference, records durably
 * what is about to happen, and only then renames the staged files into place. So whatever it
 * replaces is in the store first. An attempt that stops is finished by planning again from what the
 * directory holds then; the record keeps the state before the first, which the step starts at.
 *
 * The result follows the tip, like any change that the user makes there. Workspaces therefore get
 * it with their next update.
 */
#include "snapd/directory/rewind.h"

#include "fs/base/directory.h"
#include "snapd/directory/open_databases.h"
#include "snapd/workspace/history.h"

#include <fcntl.h>

enum {
    ATTEMPTS = 3 /* while the files keep changing under it */
};

static int make_directory_if_gone(struct origin *origin)
{
    if (origin->fd >= 0)
        return 0;
    int r = make_directories(origin->path.data, 0777);
    if (r == 0 && (origin->fd = open(origin->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        r = last_error();
    return r < 0 ? FAIL_ERRNO(origin->caller->error, r, "cannot make %s", origin->path.data) : 0;
}

static int record_start(struct rewind *rewind, const struct snapshot *planned)
{
    struct origin *origin = rewind->origin;
    struct rewind_record *record = &origin->record.rewind;
    AUTO_BUF struct buf batch = {0};
    if (!record->command || rewind->step.kind == KIND_RESTORE) {
        record->before = rewind->previous;
        record->planned = planned->id;
        record->kind = rewind->step.kind;
        TRY(text_set(&record->command, rewind->command.data));
    }
    TRY(snapshot_put(&batch, planned));
    return origin_save(origin, NULL, &batch) ?: store_sync(origin->caller->daemon->store);
}

/* An unfinished apply is overwritten by a whole restore. */
static int record_end(struct rewind *rewind, const struct snapshot *planned)
{
    struct origin *origin = rewind->origin;
    AUTO_BUF struct buf batch = {0};
    free(origin->record.rewind.command);
    origin->record.rewind = (struct rewind_record){0};
    origin->record.edit_from = (struct id){""};
    apply_record_release(&origin->record.apply);
    origin->tip = *planned;
    rewind->step.previous = rewind->previous;
    TRY(snapshot_put(&batch, planned));
    return origin_save(origin, &rewind->step, &batch) ?: store_sync(origin->caller->daemon->store);
}

static int write_out(struct rewind *rewind, struct host_write *write,
                     const struct snapshot *planned)
{
    struct origin *origin = rewind->origin;
    ARRAY_EACH (path, &origin->scan.leftovers)
        host_write_sweep(origin->fd, *path);
    int r = host_write_stage(write);
    if (r < 0)
        return origin_explain_write(origin, write, r);
    TRY(write->changes.count ? record_start(rewind, planned) : 0);
    r = host_write_commit(write);
    for (size_t i = 0; i < write->done; i++) {
        const struct host_change *change = &write->changes.items[i];
        rewind->changed += !S_ISDIR(change->old.mode) && !S_ISDIR(change->new.mode);
    }
    return r < 0 ? origin_explain_write(origin, write, r) : record_end(rewind, planned);
}

static int attempt(struct rewind *rewind)
{
    struct origin *origin = rewind->origin;
    struct daemon *daemon = origin->caller->daemon;
    AUTO_DRAFTS struct drafts drafts = {.daemon = daemon};
    TRY(origin_scan(origin, &drafts, rewind->progress));
    GUARD_SHARED(&daemon->removal_lock);
    struct volume *volume;
    struct tree_state state;
    TRY(drafts_open(&drafts, &origin->tip.state, &volume));
    TRY(volume_edit(volume, rewind->plan, rewind, &state));
    struct snapshot planned = origin_next(origin, KIND_ORIGIN, &state);
    rewind->previous =
        origin->record.rewind.command ? origin->record.rewind.before : origin->tip.id;

    STORED_TREE(old, engine_pool(daemon->engine), &origin->tip.state);
    STORED_TREE(new, engine_pool(daemon->engine), &state);
    AUTO_STRINGS struct strings paths = {0};
    AUTO_HOST_WRITE struct host_write write = {
        .root = origin->fd, .old = &old, .new = &new, .progress = rewind->progress, .exact = true};
    TRY(rewind_list_changes(origin, &write, &paths));
    TRY(rewind->is_whole ? databases_check_all_closed(origin) : 0);
    return databases_check_closed(origin, &write) ?: write_out(rewind, &write, &planned);
}

int rewind_perform(struct rewind *rewind)
{
    struct origin *origin = rewind->origin;
    struct error *error = origin->caller->error;
    TRY(origin->record.apply.unfinished && !rewind->is_whole ? origin_check_finished(origin) : 0);
    TRY(make_directory_if_gone(origin));
    int r = -ESTALE;
    for (int i = 0; i < ATTEMPTS && r == -ESTALE; i++) {
        *error = (struct error){0};
        r = attempt(rewind);
        origin->depth = SCAN_WHOLE;
    }
    if (r < 0 && rewind->changed) {
        error_hint(error, "it stopped part-way; mend that, then run %s", rewind->command.data);
        return -EINPROGRESS;
    }
    return r == -ESTALE ? -EBUSY : r;
}

int rewind_describe(const struct rewind *rewind, json_t **result)
{
    const struct origin *origin = rewind->origin;
    struct store *store = origin->caller->daemon->store;
    if (!*result)
        *result = json_pack("{s:o, s:o, s:o, s:b, s:[]}", "workspace",
                            record_name_json(store, history_id(origin->root)), "snapshot",
                            id_as_ref(origin->tip.id), "previous", id_as_ref(rewind->previous),
                            "unsaved", false, "restarted");
    return json_put(*result, "origin",
                    json_pack("{s:o, s:o, s:o, s:I}", "path", json_bytes(origin->path.data),
                              "snapshot", id_as_ref(origin->tip.id), "previous",
                              id_as_ref(rewind->previous), "changed", rewind->changed));
}
