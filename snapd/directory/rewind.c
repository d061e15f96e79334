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
#include "fs/merge/repository.h"
#include "fs/transfer/retouch.h"
#include "snapd/directory/open_databases.h"
#include "snapd/landing/origin_write.h"
#include "snapd/workspace/history.h"

#include <fcntl.h>

/* What the link leads to may be anything, and a restore would empty it. */
static int check_not_replaced(const struct origin *origin)
{
    AUTO_RECORD struct workspace_record record = {0};
    struct stat status;
    TRY(record_load(origin->caller->daemon->store, origin->root, &record));
    if (lstat(record.origin, &status) < 0 || !S_ISLNK(status.st_mode))
        return 0;
    error_format(origin->caller->error, 0, "%s has been replaced by a symbolic link",
                 record.origin);
    error_hint(origin->caller->error,
               "remove the link, or if the project has moved, run snapfs config %s --origin DIR",
               record.name);
    return -ENOTDIR;
}

static int make_directory_if_gone(struct origin *origin)
{
    if (origin->fd >= 0)
        return 0;
    int r = make_directories(origin->path.data, 0777);
    if (r == 0 && (origin->fd = open(origin->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        r = last_error();
    return r < 0 ? FAIL_ERRNO(origin->caller->error, r, "cannot create %s", origin->path.data) : 0;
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
    TRY(origin_stage(origin, write));
    TRY(write->changes.count ? record_start(rewind, planned) : 0);
    int r = host_write_commit(write);
    for (size_t i = 0; i < write->done; i++) {
        const struct host_change *change = &write->changes.items[i];
        rewind->changed += !S_ISDIR(change->old.mode) && !S_ISDIR(change->new.mode);
    }
    return r < 0 ? origin_explain_write(origin, write, r) : record_end(rewind, planned);
}

static int note_new_lock(void *locks, const struct difference *difference)
{
    const char *path = difference->where.path;
    if (!difference->new)
        return DIFF_PRUNE;
    return !difference->old && S_ISREG(difference->new->mode) && repository_is_lock(path)
               ? strings_add(locks, path)
               : 0;
}

/* The git that held a lock at a checkpoint is gone, and the lock would block every other. */
static int plan_without_locks(void *context, struct tree *tree, const struct tree_state *before)
{
    const struct rewind *rewind = context;
    AUTO_STRINGS struct strings locks = {0};
    TRY(rewind->plan(context, tree, before));
    STORED_TREE(present, tree->pool, before);
    TRY(diff_trees(&present, tree, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                   note_new_lock, &locks));
    ARRAY_EACH (path, &locks) {
        AUTO_BUF struct buf above = {0};
        struct inode directory;
        const char *name;
        TRY(path_split(*path, &above, &name));
        TRY(content_find(tree, above.data, &directory));
        TRY(path_remove_all(tree, (struct place){directory.id, name}));
    }
    return 0;
}

static bool is_asked_for(const struct rewind *rewind, const char *path)
{
    ARRAY_EACH (named, &rewind->step.paths)
        if (path_is_within(path, *named) || path_is_within(*named, path))
            return true;
    return rewind->is_whole;
}

/* A scan takes what it cannot read for unchanged. Returns 1 if another scan would see more. */
static int make_readable(const struct rewind *rewind, const struct tree *planned)
{
    const struct origin *origin = rewind->origin;
    int found = 0;
    if (rewind->progress->unreadable)
        ARRAY_EACH (path, &origin->scan.unsettled.paths)
            if (is_asked_for(rewind, *path))
                found |= TRY(retouch_make_readable(origin->fd, planned, *path));
    return found;
}

/* Returns 1 if it has only made more of the directory readable. */
static int attempt(void *context)
{
    struct rewind *rewind = context;
    struct origin *origin = rewind->origin;
    struct daemon *daemon = origin->caller->daemon;
    AUTO_DRAFTS struct drafts drafts = {.daemon = daemon};
    TRY(origin_scan(origin, &drafts, rewind->progress));
    GUARD_SHARED(&daemon->removal_lock);
    struct volume *volume;
    struct tree_state state;
    TRY(drafts_open(&drafts, &origin->tip.state, &volume));
    TRY(volume_edit(volume, plan_without_locks, rewind, &state));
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
    TRY(databases_check_closed(origin, &write));
    return make_readable(rewind, &new) ?: write_out(rewind, &write, &planned);
}

int rewind_perform(struct rewind *rewind)
{
    struct origin *origin = rewind->origin;
    struct error *error = origin->caller->error;
    TRY(origin->record.apply.unfinished && !rewind->is_whole ? origin_check_finished(origin) : 0);
    TRY(check_not_replaced(origin) ?: make_directory_if_gone(origin));
    int r = origin_write_retrying(origin, attempt, rewind);

    if (r < 0 && rewind->changed) {
        error_hint(error, "it stopped part-way; fix that, then run %s", rewind->command.data);
        return -EINPROGRESS;
    }
    return r;
}

int rewind_explain_half(const struct rewind *rewind, int result)
{
    if (result >= 0 || result == -EINPROGRESS || !rewind->changed)
        return result;
    struct error *error = rewind->origin->caller->error, cause = *error;
    return FAIL_HINT(error, result, cause.hint,
                     "the %s has changed %s, but failed in its workspace: %s",
                     kind_names[rewind->step.kind], rewind->origin->path.data,
                     *cause.message ? cause.message : error_text(result));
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
                    json_pack("{s:o, s:o, s:o, s:I, s:I}", "path", json_bytes(origin->path.data),
                              "snapshot", id_as_ref(origin->tip.id), "previous",
                              id_as_ref(rewind->previous), "changed", rewind->changed, "unreadable",
                              (json_int_t)rewind->progress->unreadable));
}
