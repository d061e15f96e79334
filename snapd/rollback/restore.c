#include "snapd/rollback/internal.h"

#include "fs/image/areas.h"
#include "fs/merge/database.h"
#include "fs/secrets/credentials.h"
#include "snapd/catalog/ancestry.h"

static int parse_path(const struct rollback *rollback, const char *text, struct buf *storage,
                      struct tree_path *out)
{
    return user_path_find(&rollback->source, text, record_project(&rollback->workspace->record),
                          KEEP_LAST, storage, out, rollback->caller->error);
}

/* A mount has the root area or lacks it for as long as it lives, and so has a workspace. */
static int check_same_kind(const struct rollback *rollback, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    TRY(workspace_open_volume(rollback->workspace));
    volume_view(rollback->workspace->volume, &present);
    const char *name = rollback->workspace->record.name;
    bool has_image = image_is_present(&present), needs_root = !*rollback->paths;
    for (char *const *text = rollback->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rollback, *text, &storage, &where));
        needs_root |= where.area == AREA_ROOT;
    }
    return needs_root && has_image != image_is_present(&rollback->source)
               ? FAIL_HINT(rollback->caller->error, -EINVAL,
                           "fork it instead, or add -- . to restore only the project",
                           "%s has an image, and %s has none", has_image ? name : ref,
                           has_image ? ref : name)
               : 0;
}

static int check_paths(const struct rollback *rollback, const char *ref)
{
    AUTO_TREE struct tree present = {0};
    if (*rollback->paths)
        TRY(workspace_view(rollback->workspace, &present));
    for (char *const *text = rollback->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        struct inode inode;
        TRY(parse_path(rollback, *text, &storage, &where));
        int r = path_lookup(&rollback->source, where, &inode);
        if (*where.path && is_missing_path(r) && path_lookup(&present, where, &inode) < 0)
            return FAIL_HINT(
                rollback->caller->error, -ENOENT, "a path is relative to the top of the project",
                "%s is neither in %s nor in %s", *text, ref, rollback->workspace->record.name);
    }
    return 0;
}

struct restoration {
    struct whole_graft whole;
    const struct strings *left_out; /* what a push kept out of the source */
    const char *named;
};

/* Returns 1 for a secret that the source lacks only because of a push, unless it was named. */
static int is_spared(const struct restoration *restoration, struct tree_path where)
{
    if (where.area != AREA_PROJECT || strcmp(where.path, restoration->named) == 0)
        return 0;
    ARRAY_EACH (path, restoration->left_out)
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
    if (TRY(is_spared(restoration, difference->where)))
        return 0;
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
    struct strings *paths;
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
    struct rollback *rollback = context;
    (void)before;
    rollback->whole = !*rollback->paths;
    if (rollback->whole) {
        tree_reset(tree, &rollback->target.state);
        return 0;
    }
    AUTO_TREE struct tree present;
    tree_clone(tree, &present);
    AUTO_STRINGS struct strings left_out = {0};
    struct store *store = rollback->caller->daemon->store;
    int any = snapshots_have_left_out(store);
    TRY(any <= 0 ? any
                 : ancestry_each_first_parent(store, rollback->target.id, list_left_out,
                                              &(struct listing){store, &left_out}));
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &rollback->source, .is_in_edit = true};
    for (char *const *text = rollback->paths; *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(parse_path(rollback, *text, &storage, &where));
        TRY(restore_path(&(struct restoration){{&graft, &present}, &left_out, where.path}, where));
    }
    return graft_finish(&graft);
}

static int restore(const struct caller *caller, const struct restore_request *request,
                   struct reruns *reruns, json_t **out)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO(rollback_release)
    struct rollback rollback = {.caller = caller, .paths = request->paths, .reruns = reruns};
    const char *ref = request->ref;
    struct id unused;
    TRY(workspace_find(caller, request->workspace, &unused));
    rollback.joint = id_is_set(request->target) ? request : NULL;
    TRY(ref_snapshot(caller, rollback.joint ? phrase("@%s", request->target.text).text : ref,
                     &rollback.target, &unused));
    tree_open(engine_pool(caller->daemon->engine), &rollback.target.state, &rollback.source);
    TRY(workspace_open(caller, request->workspace, &rollback.workspace));
    TRY(check_same_kind(&rollback, ref) ?: check_paths(&rollback, ref));
    TRY(rollback_settle_runs(&rollback, request->runs));
    AUTO_STRINGS struct strings named = {0};
    TRY(strings_add_array(&named, (const char *const *)request->paths));
    struct journal_entry entry = {KIND_RESTORE, .from = ref, .paths = named,
                                  .partner = request->partner};
    return rollback_perform(&rollback, edit_restore, entry, out);
}

int rollback_restore(const struct caller *caller, const struct restore_request *request,
                     json_t **out)
{
    AUTO_RERUNS struct reruns reruns = {0};
    return rollback_start_again(caller, &reruns, restore(caller, request, &reruns, out), out);
}
