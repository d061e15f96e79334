#include "snapd/manage/rewinding.h"

#include "fs/image/areas.h"
#include "fs/merge/database.h"
#include "fs/secrets/credentials.h"
#include "snapd/history/ancestry.h"

static int parse_path(const struct rewind *rewind, const char *text, struct buf *storage,
                      struct tree_path *out)
{
    return user_path_find(&rewind->source, text, record_project(&rewind->workspace->record),
                          KEEP_LAST, storage, out, rewind->caller->error);
}

/* A mount has the root area or lacks it for as long as it lives, and so has a workspace. */
static int check_same_kind(const struct rewind *rewind, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    TRY(workspace_open_volume(rewind->workspace));
    volume_view(rewind->workspace->volume, &present);
    const char *name = rewind->workspace->record.name;
    bool has_image = image_is_present(&present), needs_root = !*rewind->paths;
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rewind, *text, &storage, &where));
        needs_root |= where.area == AREA_ROOT;
    }
    return needs_root && has_image != image_is_present(&rewind->source)
               ? FAIL_HINT(rewind->caller->error, -EINVAL,
                           "fork it instead, or add -- . to restore the project alone",
                           "%s has an image, and %s has none", has_image ? name : ref,
                           has_image ? ref : name)
               : 0;
}

static int check_paths(const struct rewind *rewind, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    if (*rewind->paths)
        TRY(workspace_view(rewind->workspace, &present));
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        struct inode inode;
        TRY(parse_path(rewind, *text, &storage, &where));
        int r = path_lookup(&rewind->source, where, &inode);
        if (*where.path && (r == -ENOENT || r == -ENOTDIR) &&
            path_lookup(&present, where, &inode) < 0)
            return FAIL_HINT(
                rewind->caller->error, -ENOENT, "a path is relative to the top of the project",
                "%s is neither in %s nor in %s", *text, ref, rewind->workspace->record.name);
    }
    return 0;
}

struct restoration {
    struct whole_graft whole;
    const struct buf *left_out; /* of strings: what a push kept out of the source */
    const char *named;
};

/* Gives 1 for a secret that the source lacks only because of a push, unless it was named. */
static int is_spared(const struct restoration *restoration, struct tree_path where)
{
    if (where.area != AREA_PROJECT || strcmp(where.path, restoration->named) == 0)
        return 0;
    BUF_EACH (char *, path, restoration->left_out)
        if (strcmp(*path, where.path) == 0)
            return credential_find_lacking(restoration->whole.graft->source,
                                           restoration->whole.before, *path,
                                           &(struct credential){0});
    return 0;
}

/* A database comes whole, also where only one of its files is named. */
static int restore_difference(void *context, const struct difference *difference)
{
    struct restoration *restoration = context;
    int spared = is_spared(restoration, difference->where);
    if (spared)
        return spared < 0 ? spared : 0;
    return database_graft_difference(&restoration->whole, difference);
}

static int restore_path(struct restoration *restoration, struct tree_path where)
{
    TRY(database_graft(restoration->whole.graft, restoration->whole.before, where));
    return diff_trees(restoration->whole.before, restoration->whole.graft->source, where,
                      DIFF_LINKS_TOO, restore_difference, restoration);
}

struct listing {
    struct store *store;
    struct buf *paths;
};

/* The latest pull has the whole list. */
static int list_left_out(void *context, const struct snapshot *snapshot)
{
    const struct listing *listing = context;
    return snapshot_is_foreign(snapshot)
               ? snapshot_list_left_out(listing->store, snapshot->id, listing->paths) ?: 1
               : 0;
}

static int edit_restore(void *context, struct tree *tree, const struct tree_state *before)
{
    struct rewind *rewind = context;
    (void)before;
    rewind->whole = !*rewind->paths;
    if (rewind->whole) {
        tree_reset(tree, &rewind->target.state);
        return 0;
    }
    AUTO_TREE struct tree present;
    tree_clone(tree, &present);
    AUTO_STRINGS struct buf left_out = {0};
    struct store *store = rewind->caller->history->store;
    int any = snapshots_have_left_out(store);
    TRY(any <= 0 ? any
                 : ancestry_each_first_parent(store, rewind->target.id, list_left_out,
                                              &(struct listing){store, &left_out}));
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &rewind->source};
    for (char *const *text = rewind->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rewind, *text, &storage, &where));
        TRY(restore_path(&(struct restoration){{&graft, &present}, &left_out, where.path}, where));
    }
    return graft_finish(&graft);
}

static int restore(const struct caller *caller, const char *workspace, const char *ref,
                   char *const *paths, enum live_runs runs, struct buf *revivals, json_t **out)
{
    GUARD_SHARED(&caller->history->removal_lock);
    AUTO(rewind_release)
    struct rewind rewind = {.caller = caller, .paths = paths, .revivals = revivals};
    struct id unused;
    TRY(workspace_find(caller, workspace, &unused));
    TRY(ref_snapshot(caller, ref, &rewind.target, &unused));
    tree_open(engine_pool(caller->history->engine), &rewind.target.state, &rewind.source);
    TRY(workspace_open(caller, workspace, &rewind.workspace));
    TRY(check_same_kind(&rewind, ref) ?: check_paths(&rewind, ref));
    TRY(rewind_settle_runs(&rewind, runs));
    AUTO_JSON json_t *details =
        json_pack("{s:o, s:o}", "from", json_bytes(ref), "paths", json_from_strings(paths));
    return rewind_perform(&rewind, edit_restore, "restore", details, out);
}

int rewind_restore(const struct caller *caller, const char *workspace, const char *ref,
                   char *const *paths, enum live_runs runs, json_t **out)
{
    AUTO_REVIVALS struct buf revivals = {0};
    return rewind_start_again(caller, &revivals,
                              restore(caller, workspace, ref, paths, runs, &revivals, out), out);
}
