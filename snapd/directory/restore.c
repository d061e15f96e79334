/*
 * `restore` of the directory, alone or with its workspace. With ".", the ref is looked up for each
 * of the two, and one that has no such state stays as it is.
 */
#include "snapd/directory/directory.h"

#include "snapd/catalog/ancestry.h"
#include "snapd/directory/rewind.h"
#include "snapd/workspace/history.h"

struct restore {
    struct rewind rewind;
    const struct restore_request *request;
    struct workspace_record root;
    struct buf directory_ref, workspace_ref; /* empty for one that is not restored */
    struct snapshot target;                  /* of the directory */
    struct strings paths;                    /* those of the request that are in the project */
    struct strings workspace_has;            /* those of them that it has, or is to get */
};

static void restore_release(struct restore *restore)
{
    buf_free(&restore->rewind.command);
    record_release(&restore->root);
    buf_free(&restore->directory_ref);
    buf_free(&restore->workspace_ref);
    strings_free(&restore->paths);
    strings_free(&restore->workspace_has);
}

static bool is_state_of(const struct snapshot *snapshot, struct id root)
{
    return id_equal(snapshot->workspace, root) &&
           (snapshot->kind == KIND_INIT || snapshot->kind == KIND_ORIGIN ||
            snapshot->kind == KIND_APPLY || snapshot->kind == KIND_REVERT);
}

static int look_up(const struct caller *caller, const char *ref, struct snapshot *out)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    return ref_snapshot(caller, ref, out, &(struct id){""});
}

static int choose_for_directory(const struct caller *caller, struct restore *restore)
{
    const char *ref = restore->request->ref, *name = restore->root.name;
    TRY(starts_with(ref, ".@")
            ? buf_printf(&restore->directory_ref, "%s" DIRECTORY_SUFFIX "%s", name, ref + 1)
            : buf_printf(&restore->directory_ref, "%s", ref));
    TRY(look_up(caller, restore->directory_ref.data, &restore->target));
    if (is_state_of(&restore->target, restore->root.id))
        return 0;
    error_format(caller->error, 0, "%s is not a state of the directory %s", ref,
                 restore->root.origin);
    error_hint(caller->error,
               "snapfs log %s" DIRECTORY_SUFFIX " lists those, and snapfs apply "
               "brings in a workspace's changes",
               name);
    return -EINVAL;
}

/* ".@LABEL" or ".@{TIME}". Without tracking, nobody knows what the directory held at a time. */
static int choose_by_suffix(const struct caller *caller, struct restore *restore)
{
    const char *suffix = restore->request->ref + 1;
    bool is_time = suffix[1] == '{';
    struct snapshot unused;
    TRY(buf_printf(&restore->workspace_ref, "%s%s", restore->root.name, suffix));
    if (strcmp(suffix, "@base") == 0 || (is_time && !restore->rewind.origin->record.tracked))
        return 0;
    int r = choose_for_directory(caller, restore);
    if (r == -ENOENT && !is_time) {
        buf_resize(&restore->directory_ref, 0);
        return 0;
    }
    TRY(r);
    if (!TRY(was_found(look_up(caller, restore->workspace_ref.data, &unused))))
        buf_resize(&restore->workspace_ref, 0);
    return 0;
}

/* The id that `snapshot .` printed stands for the directory's snapshot too. */
static int choose_by_id(const struct caller *caller, struct restore *restore)
{
    struct store *store = caller->daemon->store;
    struct id root = restore->root.id;
    struct snapshot named;
    TRY(look_up(caller, restore->request->ref, &named));
    bool is_directorys = is_state_of(&named, root) && named.kind != KIND_INIT;
    bool is_of_both =
        (named.kind == KIND_INIT || TRY(catalog_has(store, KEY_TAKEN(root, named.id)))) &&
        TRY(catalog_has(store, KEY_TAKEN(history_id(root), named.synced)));
    TRY(is_directorys ? 0 : buf_printf(&restore->workspace_ref, "%s", restore->request->ref));
    if (!is_directorys && !is_of_both)
        return 0;
    TRY(buf_printf(&restore->directory_ref, "@%s", (is_directorys ? named.id : named.synced).text));
    return look_up(caller, restore->directory_ref.data, &restore->target);
}

static int choose_for_both(const struct caller *caller, struct restore *restore)
{
    const char *ref = restore->request->ref;
    AUTO_FREE char *name = strndup(ref, strcspn(ref, "@"));
    if (!name)
        return -ENOMEM;
    return starts_with(ref, ".@")   ? choose_by_suffix(caller, restore)
           : name_stem_length(name) ? choose_for_directory(caller, restore)
           : *ref == '@'            ? choose_by_id(caller, restore)
                                    : buf_printf(&restore->workspace_ref, "%s", ref);
}

/* Returns 1 if either has the path. */
static int either_has(const struct tree *one, const struct tree *other, struct tree_path where)
{
    struct inode unused;
    int r = path_lookup(one, where, &unused);
    if (is_missing_path(r))
        r = path_lookup(other, where, &unused);
    return r == -ENOTDIR ? 0 : was_found(r);
}

static int refuse_path(const struct caller *caller, const struct restore *restore, const char *path)
{
    return FAIL_HINT(caller->error, -ENOENT, "a path is relative to the top of the project",
                     "%s is neither in %s nor in %s", path, restore->request->ref,
                     restore->request->workspace);
}

/* Paths of the home and so on are the workspace's alone. */
static int parse_paths(const struct caller *caller, struct restore *restore)
{
    AUTO_REF struct opened_ref then = {0}, now = {0};
    bool both = restore->workspace_ref.length;
    if (both && *restore->request->paths)
        TRY(ref_open(caller, restore->workspace_ref.data, &then)
                ?: ref_open(caller, restore->root.name, &now));
    for (char *const *text = restore->request->paths; *text && restore->directory_ref.length;
         text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(both ? ref_find_path(&then, *text, KEEP_LAST, &storage, &where, caller->error)
                 : user_path_parse(*text, restore->root.origin, &storage, &where, caller->error));
        bool known = both && TRY(either_has(&then.tree, &now.tree, where));
        if (where.area == AREA_PROJECT)
            TRY(strings_add(&restore->paths, where.path)
                    ?: known ? strings_add(&restore->workspace_has, where.path)
                             : 0);
        else if (!known)
            return refuse_path(caller, restore, *text);
    }
    if (*restore->request->paths && !restore->paths.count)
        buf_resize(&restore->directory_ref, 0);
    restore->rewind.is_whole = !*restore->request->paths;
    return 0;
}

static int graft_paths(void *context, struct graft *graft, const struct tree *before)
{
    const struct restore *restore = context;
    const struct origin *origin = restore->rewind.origin;
    char *const *paths =
        restore->paths.count ? strings_array(&restore->paths) : (char *[]){"", NULL};
    for (; *paths; paths++) {
        struct tree_path where = {AREA_PROJECT, *paths};
        if (!TRY(either_has(graft->source, before, where)) &&
            !strings_contain(&restore->workspace_has, *paths))
            return refuse_path(origin->caller, restore, *paths);
        TRY(database_graft(graft, before, where));
        TRY(diff_trees(before, graft->source, where, DIFF_LINKS_TOO, database_graft_difference,
                       &(struct whole_graft){graft, before}));
    }
    return 0;
}

/* Old times are right only if all goes back: `make` would take an excluded output for fresh. */
static int plan_restore(void *context, struct tree *tree, const struct tree_state *before)
{
    struct restore *restore = CONTAINER_OF(context, struct restore, rewind);
    const struct origin *origin = restore->rewind.origin;
    struct snapshot *target = &restore->target;
    TRY(snapshot_load(origin->caller->daemon->store, target->id, target));
    if (target->removed)
        return FAIL(origin->caller->error, -ENOENT, "the snapshot @%s has just expired",
                    target->id.text);
    if (!restore->rewind.is_whole || origin->record.excludes.count)
        return grafting_edit(&(struct grafting){&target->state, graft_paths, restore}, tree,
                             before);
    tree_reset(tree, &target->state);
    return 0;
}

/* Appends the command that repeats this restore, quoted for a shell. */
static int spell_command(const struct restore *restore, struct buf *out)
{
    TRY(buf_printf(out, "snapfs restore %s" DIRECTORY_SUFFIX " @%s%s", restore->root.name,
                   restore->target.id.text, restore->paths.count ? " --" : ""));
    ARRAY_EACH (path, &restore->paths) {
        TRY(buf_printf(out, " './"));
        for (const char *at = *path; *at; at++)
            TRY(*at == '\'' ? buf_printf(out, "'\\''") : buf_add(out, at, 1));
        TRY(buf_printf(out, "'"));
    }
    return 0;
}

/* Gives the number of the step. */
static int restore_directory(const struct caller *caller, struct restore *restore, json_int_t *out)
{
    struct rewind *rewind = &restore->rewind;
    AUTO_RECORD struct workspace_record history = {0};
    rewind->plan = plan_restore;
    rewind->step = (struct journal_entry){KIND_RESTORE, .from = restore->directory_ref.data,
                                          .paths = restore->paths, .client = caller->client};
    TRY(spell_command(restore, &rewind->command));
    if (restore->workspace_ref.length)
        TRY(directory_check_no_runs(caller, restore->root.id, restore->request->runs));
    TRY(rewind_perform(rewind));
    TRY(record_load(caller->daemon->store, history_id(restore->root.id), &history));
    *out = history.steps;
    return 0;
}

/* At a time, the workspace may have been behind. Its paths then just follow the directory's. */
static bool needs_workspace(const struct restore *restore)
{
    return restore->workspace_ref.length && !(restore->paths.count && restore->rewind.changed &&
                                              starts_with(restore->request->ref, ".@{"));
}

/* Returns 1 at an apply, and 2 at the snapshot. */
static int stop_at_apply(void *id, const struct snapshot *snapshot)
{
    return id_equal(snapshot->id, *(const struct id *)id) ? 2 : id_is_set(snapshot->parents[1]);
}

/*
 * An apply since the target's last update would be the base of the next one, which would then take
 * the way back for the workspace's own change. So the origin's line passes through that update's
 * state again, and this gives the snapshot that does.
 */
static int renew_base(struct origin *origin, struct id synced, struct id *out)
{
    struct store *store = origin->caller->daemon->store;
    AUTO_BUF struct buf batch = {0};
    struct snapshot then;
    GUARD_SHARED(&origin->caller->daemon->removal_lock);
    if (!id_is_set(synced) || !TRY(was_found(snapshot_load(store, synced, &then))) ||
        then.removed ||
        TRY(ancestry_each_first_parent(store, origin->record.tip, stop_at_apply, &synced)) != 1)
        return 0;
    TRY(snapshot_load(store, origin->record.tip, &origin->tip));
    struct snapshot now = origin->tip;
    *out = now.id;
    if (now.removed || tree_state_same_files(&then.state, &now.state))
        return 0;
    origin->tip = origin_next(origin, KIND_ORIGIN, &then.state);
    *out = origin->tip.id;
    TRY(snapshot_put(&batch, &origin->tip));
    origin->tip = origin_next(origin, KIND_ORIGIN, &now.state);
    return snapshot_put(&batch, &origin->tip) ?: origin_save(origin, NULL, &batch);
}

static bool is_joint(const struct restore *restore)
{
    return restore->workspace_ref.length &&
           (restore->directory_ref.length || strcmp(restore->request->ref, ".@base") == 0);
}

int directory_restore(const struct caller *caller, struct id root, bool both,
                      const struct restore_request *request, struct progress *progress,
                      json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO(restore_release)
    struct restore restore = {.rewind = {&origin, .progress = progress}, .request = request};
    struct restore_request rest = *request;
    origin.may_be_gone = true;
    TRY(record_load(caller->daemon->store, root, &restore.root));
    TRY(origin_open_id(caller, root, &origin));
    TRY((both ? choose_for_both : choose_for_directory)(caller, &restore));
    *caller->error = (struct error){0};
    TRY(parse_paths(caller, &restore));
    bool wrote = restore.directory_ref.length;
    struct snapshot joint = {0}; /* now, as "10 seconds ago" moves on during the restore */
    TRY(is_joint(&restore) ? look_up(caller, restore.workspace_ref.data, &joint) : 0);
    TRY(wrote ? restore_directory(caller, &restore, &rest.partner) : 0);
    rest.target = joint.id;
    TRY(restore.rewind.is_whole ? renew_base(&origin, joint.synced, &rest.synced) : 0);
    if (wrote && both && !(restore.workspace_ref.length && restore.rewind.is_whole))
        directory_sync_if_possible(&origin);
    origin_unlock(&origin); /* stopping runs can take long */
    rest.ref = restore.workspace_ref.data;
    if (needs_workspace(&restore))
        TRY(rewind_explain_half(&restore.rewind, rollback_restore(caller, &rest, out)));
    return wrote ? rewind_describe(&restore.rewind, out) : 0;
}
