#include "snapd/landing/origin.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/lock.h"
#include "fs/merge/repository.h"
#include "fs/transfer/gitlink.h"
#include "fs/transfer/host.h"
#include "snapd/core/hostpath.h"
#include "snapd/core/stats.h"
#include "snapd/git/command.h"
#include "snapd/git/settings.h"
#include "snapd/toolchains/outside.h"
#include "snapd/workspace/history.h"

#include <fcntl.h>
#include <xxhash.h>

enum {
    LOCK_COUNT = 64
};

/* By path, since several imports of one directory write to the same files. */
static struct mutex *lock_for(const struct buf *path)
{
    static struct mutex locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = {.rank = LOCK_ORIGIN}};
    return &locks[XXH3_64bits(path->data, path->length) % LOCK_COUNT];
}

void origin_unlock(struct origin *origin)
{
    if (origin->lock)
        mutex_unlock(STEAL(origin->lock));
}

void origin_release(struct origin *origin)
{
    origin_unlock(origin);
    buf_free(&origin->ref);
    buf_free(&origin->path);
    close_fd(&origin->fd);
    origin_record_release(&origin->record);
    outer_rules_release(&origin->outer);
    strings_free(&origin->skipped);
    strings_free(&origin->barred);
    rescan_result_release(&origin->scan);
}

static int bar(struct origin *origin, const char *path)
{
    return path_is_within(path, origin->path.data) && path[origin->path.length]
               ? strings_add(&origin->barred, path + origin->path.length + 1)
               : 0;
}

/* The store and mounts may lie within the origin, and so may git data under another name. */
static int list_barred(struct origin *origin)
{
    TRY(host_paths_forbidden(origin->caller->daemon, &origin->skipped));
    ARRAY_EACH (path, &origin->skipped)
        TRY(bar(origin, *path));
    AUTO_GIT_LOCATION struct git_location git = {0};
    if (!TRY(gitlink_locate(origin->path.data, &git)))
        return 0;
    return bar(origin, git.own.data) ?: bar(origin, git.common.data);
}

static int open_directory(struct origin *origin, const struct workspace_record *record)
{
    const char *path = record->origin;
    AUTO_FREE char *name = strndup(record->name, name_stem_length(record->name) ?: SIZE_MAX);
    if (!name)
        return -ENOMEM;
    struct error *error = origin->caller->error;
    int r = host_path_resolve(origin->caller, path, &origin->path);
    if (r == 0 && (origin->fd = open(origin->path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        r = FAIL_ERRNO(error, last_error(), "cannot open the origin %s", path);
    if (r == -ENOENT && origin->may_be_gone) {
        *error = (struct error){0};
        return origin->path.length ? 0 : buf_printf(&origin->path, "%s", path);
    }
    if (r == -ENOENT)
        error_format(error, 0, "the origin of %s, %s, has been moved or removed", origin->ref.data,
                     path);
    if (r < 0)
        error_hint(error,
                   "nothing is lost: snapfs config %.60s --origin DIR points to its new place, "
                   "snapfs restore %.60s" DIRECTORY_SUFFIX " REF brings it back, and snapfs export "
                   "or snapfs diff %s --patch gets the work out",
                   name, name, origin->ref.data);
    return r;
}

int outer_rules_read(const struct caller *caller, const char *origin, struct outer_rules *out)
{
    AUTO_BUF struct buf path = {0}, text = {0};
    origin = origin && access(origin, X_OK) == 0 ? origin : NULL;
    TRY(git_config_excludes_file(caller->environment, origin, &path));
    TRY(path.length ? repository_read(NULL, "", path.data, &text) : 0);
    TRY(ignore_parse(&text, &out->global));
    return origin ? outer_rules_read_above(origin, out) : 0;
}

/* `out` has its caller and ref. */
static int open_origin_of(const struct workspace_record *record, struct origin *out)
{
    const struct caller *caller = out->caller;
    int r = -ENOENT;
    out->root = record->root;
    if (record->origin) {
        TRY(open_directory(out, record));
        out->lock = mutex_lock(lock_for(&out->path));
        r = origin_record_load(caller->daemon->store, out->root, &out->record);
    }
    if (r == -ENOENT)
        return FAIL_HINT(caller->error, r, "get the files with snapfs export or snapfs diff",
                         "%s has no origin", out->ref.data);
    return r ?: list_barred(out);
}

int origin_open(const struct caller *caller, const char *ref, struct origin *out,
                struct id *workspace)
{
    AUTO_REF struct opened_ref opened = {0};
    TRY(ref_open(caller, ref, &opened));
    *workspace = opened.record.id;
    out->caller = caller;
    bool here = *ref == '.' && ref[1] != '.';
    TRY(buf_printf(&out->ref, "%s%s", here ? opened.record.name : "", ref + here));
    return open_origin_of(&opened.record, out);
}

int origin_open_id(const struct caller *caller, struct id workspace, struct origin *out)
{
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_load(caller->daemon->store, workspace, &record));
    out->caller = caller;
    return buf_printf(&out->ref, "%s", record.name) ?: open_origin_of(&record, out);
}

/* Looks for the latest apply of a workspace, by its name, in all origins. */
struct apply_search {
    const char *name;
    struct id root, workspace;
    json_int_t time;
};

static int find_apply(void *context, const char *root, void *record)
{
    struct apply_search *search = context;
    const struct origin_record *origin = record;
    ARRAY_EACH (apply, &origin->applies)
        if (apply->time >= search->time && name_starts_ref(search->name, apply->ref))
            *search =
                (struct apply_search){search->name, id_parse(root), apply->workspace, apply->time};
    return 0;
}

int origin_open_applied(const struct caller *caller, const char *ref, struct origin *out,
                        struct id *workspace)
{
    struct store *store = caller->daemon->store;
    struct apply_search search = {.name = ref};
    int r = origin_open(caller, ref, out, workspace);
    if (r != -ENOENT || out->caller)
        return r;
    TRY(catalog_scan(store, KEY_ALL_ORIGINS, &origin_record_schema, find_apply, &search));
    AUTO_RECORD struct workspace_record root = {0};
    TRY(id_is_set(search.root) ? record_load(store, search.root, &root) : r);
    *caller->error = (struct error){0};
    *workspace = search.workspace;
    out->caller = caller;
    return buf_printf(&out->ref, "%s", ref) ?: open_origin_of(&root, out);
}

struct snapshot origin_next(const struct origin *origin, enum step_kind kind,
                            const struct tree_state *state)
{
    struct id id = id_random();
    return (struct snapshot){.id = id,
                             .synced = id,
                             .state = *state,
                             .parents = {origin->tip.id},
                             .place = origin->tip.place,
                             .workspace = origin->root,
                             .time = clock_wall(),
                             .kind = kind};
}

int origin_save(struct origin *origin, const struct journal_entry *step, struct buf *batch)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    AUTO_WORKSPACE struct workspace *history = NULL;
    TRY(history_open(origin->caller->daemon, origin->root, &history));
    if (id_is_set(origin->tip.id))
        origin->record.tip = origin->tip.id;
    TRY(catalog_save(batch, KEY_ORIGIN(origin->root), &origin_record_schema, &origin->record));
    return history_move(history, origin->record.tip, step, batch);
}

/* If the user has removed the tip, the scan starts from nothing. */
static int open_tip(struct origin *origin, struct drafts *drafts, struct volume **out,
                    struct tree_state *state)
{
    struct daemon *daemon = origin->caller->daemon;
    GUARD_SHARED(&daemon->removal_lock);
    TRY(snapshot_load(daemon->store, origin->record.tip, &origin->tip));
    *state = origin->tip.state;
    TRY(drafts_hold(drafts, state));
    TRY(drafts_open(drafts, state, out));
    if (!origin->tip.removed)
        return 0;
    {
        LOCKED_TREE(tree, *out);
        TRY(inode_make_root(tree, AREA_PROJECT, 0755));
    }
    return volume_save(*out, state);
}

/* What differs from the tip is the user's work, unless a write of snapfs's own was cut short. */
static int note_outside(const struct origin *origin, const struct tree_state *state,
                        struct buf *batch)
{
    struct daemon *daemon = origin->caller->daemon;
    if (origin->record.apply.unfinished || origin->record.rewind.command || origin->tip.removed)
        return 0;
    STORED_TREE(old, engine_pool(daemon->engine), &origin->tip.state);
    STORED_TREE(new, engine_pool(daemon->engine), state);
    return outside_follow_scan(daemon->store, origin->root, origin->path.data,
                               (const struct tree *[]){&old, &new}, batch);
}

/* While it is unchanged, a later time of scanning matters only until its files' times are sure. */
static int store_scan_result(struct origin *origin, const struct tree_state *state, struct id place,
                             json_int_t began)
{
    struct daemon *daemon = origin->caller->daemon;
    GUARD_SHARED(&daemon->removal_lock);
    AUTO_BUF struct buf batch = {0};
    if (!tree_state_same_files(state, &origin->tip.state) || !id_equal(place, origin->tip.place)) {
        TRY(note_outside(origin, state, &batch));
        origin->tip = origin_next(origin, KIND_ORIGIN, state);
        origin->tip.place = place;
        TRY(snapshot_put(&batch, &origin->tip));
    }
    if (batch.length || origin->record.scanned < origin->tip.time + COARSE_TIME_LAG) {
        origin->record.scanned = began;
        TRY(origin_save(origin, NULL, &batch));
    }
    if (origin->depth == SCAN_EVENTS || origin->has_own_step)
        return 0;
    AUTO_WORKSPACE struct workspace *history = NULL;
    return history_open(daemon, origin->root, &history) ?: history_checkpoint(history);
}

static int scan(struct origin *origin, struct watch *watch, struct drafts *drafts,
                struct progress *progress)
{
    struct daemon *daemon = origin->caller->daemon;
    struct volume *volume;
    struct tree_state state;
    struct id place;
    TRY(open_tip(origin, drafts, &volume, &state));
    TRY(origin_place_save(daemon->store,
                          (struct head_reader){git_head_ref, origin->caller->environment},
                          origin->path.data, &place));
    STORED_TREE(tree, engine_pool(daemon->engine), &state);
    AUTO(suspects_release) struct suspects suspects = {0};
    struct earlier_import earlier = {&tree, origin->record.scanned, NULL};
    struct import import = {origin->path.data, strings_array(&origin->record.excludes),
                            strings_array(&origin->skipped), &earlier};
    json_int_t began = clock_wall();
    if (TRY(watch_take(watch, &import, origin->tip.removed ? SCAN_WHOLE : origin->depth,
                       &suspects)))
        earlier.suspects = &suspects;
    TRY(transfer_rescan(volume, &import, origin->needs_databases, &origin->scan, progress,
                        origin->caller->error));
    /* Those of an earlier daemon. Later ones may belong to a write in a nested origin. */
    host_write_sweep(origin->fd, &origin->scan.leftovers,
                     clock_wall() - stats_uptime(daemon->stats));
    return volume_save(volume, &state) ?: store_scan_result(origin, &state, place, began);
}

int origin_scan(struct origin *origin, struct drafts *drafts, struct progress *progress)
{
    ASSERT(holds_mutex(origin->lock) && !holds_rank(LOCK_REMOVAL));
    struct watch *watch;
    outer_rules_release(&origin->outer);
    rescan_result_release(&origin->scan);
    TRY(outer_rules_read(origin->caller, origin->path.data, &origin->outer));
    TRY(watch_find(origin->caller->daemon, origin->root, &watch));
    int r = scan(origin, watch, drafts, progress);
    watch_settle(watch, origin->depth, r < 0 ? NULL : &origin->scan);
    return r;
}

int origin_is_locked(void *context, const struct tree *ours, const char *path)
{
    (void)ours;
    const struct origin *origin = context;
    ARRAY_EACH (database, &origin->scan.busy)
        if (path_is_within(path, *database))
            return 1;
    return host_find_user(origin->fd, path) != 0;
}

int origin_check_finished(const struct origin *origin)
{
    const struct apply_record *apply = &origin->record.apply;
    struct error *error = origin->caller->error;
    if (origin->record.rewind.command) {
        error_format(error, 0, "the last %s in %s stopped part-way",
                     kind_names[origin->record.rewind.kind], origin->path.data);
        error_hint(error, "finish it with %s", origin->record.rewind.command);
        return -EBUSY;
    }
    if (!apply->unfinished)
        return 0;
    bool is_revert = apply->unfinished == UNFINISHED_REVERT;
    error_format(error, 0, "the last %s in %s stopped part-way", is_revert ? "revert" : "apply",
                 origin->path.data);
    if (is_revert)
        error_hint(error, "finish it with snapfs apply --revert %s", apply->ref);
    else
        error_hint(error, "finish it with snapfs apply %s, or revert it with --revert", apply->ref);
    return -EBUSY;
}
