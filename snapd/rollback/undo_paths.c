#include "snapd/rollback/undo_paths.h"

#include "fs/merge/database.h"
#include "fs/merge/repository.h"
#include "snapd/core/paths.h"
#include "snapd/core/string_map.h"

#define FORCE_HINT "add --force to undo it anyway; the current state is kept as a snapshot"

/* What undoing does at a path. */
enum effect {
    UNTOUCHED,
    NEEDED_AS_DIRECTORY, /* something below it is reverted */
    CHANGED_DIRECTORY,
    REPLACED, /* with all that is below it */
    REMOVED,  /* likewise */
};

struct plan {
    const struct work *work;
    const struct tree *present;
    bool force;
    struct error *error;
    struct string_map effects;   /* by path_key() */
    struct string_map databases; /* those that the step changed, by the same */
    struct database_memo memo;
    struct graft *graft;
};

static void plan_release(struct plan *plan)
{
    string_map_free(&plan->effects);
    string_map_free(&plan->databases);
    database_memo_release(&plan->memo);
}

static int path_key(struct tree_path where, struct buf *out)
{
    return buf_printf(out, "%d%s", where.area, where.path);
}

static enum effect effect_at(const struct plan *plan, const struct buf *key)
{
    return (enum effect)string_map_get(&plan->effects, key->data);
}

/* Cuts the last name off a key, unless that would leave an area's root. */
static bool go_up(struct buf *key)
{
    char *slash = strrchr(key->data, '/');
    if (slash)
        buf_resize(key, (size_t)(slash - key->data));
    return slash;
}

/* Returns 1 with the key of the database that a path belongs to. */
static int find_database_key(struct plan *plan, struct tree_path where, struct buf *out)
{
    AUTO_BUF struct buf path = {0};
    if (!TRY(database_find(&(struct database_sides){&plan->work->source, plan->present,
                                                    &plan->work->after, &plan->memo},
                           where, &path)))
        return 0;
    return path_key((struct tree_path){where.area, buf_text(&path)}, out) ?: 1;
}

static int refuse(const struct plan *plan, struct tree_path where, const char *relation)
{
    return plan->force ? 0
                       : FAIL_HINT(plan->error, -ENOTEMPTY, FORCE_HINT,
                                   "%s%s %s %s, which is the step to be undone",
                                   user_path_prefix(where.area), *where.path ? where.path : ".",
                                   relation, plan->work->name.text);
}

static int refuse_shared(const struct plan *plan, struct tree_path where)
{
    return refuse(plan, where, "was changed by another writer during");
}

static int plan_own(void *context, const struct difference *difference, enum owner owner)
{
    struct plan *plan = context;
    const struct inode *old = difference->old, *new = difference->new;
    if (owner == OWNER_OTHER)
        return 0;
    TRY(owner == OWNER_BOTH ? refuse_shared(plan, difference->where) : 0);
    AUTO_BUF struct buf key = {0}, database = {0};
    int found = find_database_key(plan, difference->where, &database);
    TRY(found > 0 ? string_map_set(&plan->databases, database.data, true) : found);
    bool both_directories = old && new &&S_ISDIR(old->mode) && S_ISDIR(new->mode);
    TRY(path_key(difference->where, &key));
    TRY(string_map_set(&plan->effects, key.data,
                       both_directories ? CHANGED_DIRECTORY
                       : old            ? REPLACED
                                        : REMOVED));
    while (go_up(&key) && effect_at(plan, &key) == UNTOUCHED)
        TRY(string_map_set(&plan->effects, key.data, NEEDED_AS_DIRECTORY));
    return 0;
}

/* Returns 1 if undoing would lose or break another's change. */
static int clashes(struct plan *plan, const struct difference *difference)
{
    AUTO_BUF struct buf key = {0}, database = {0};
    TRY(path_key(difference->where, &key));
    enum effect effect = effect_at(plan, &key);
    if (effect == NEEDED_AS_DIRECTORY ? !difference->new || !S_ISDIR(difference->new->mode)
                                      : effect != UNTOUCHED)
        return 1;
    while (difference->new &&go_up(&key))
        if (effect_at(plan, &key) >= REPLACED)
            return 1;
    int found =
        plan->databases.table.count ? find_database_key(plan, difference->where, &database) : 0;
    return found <= 0 ? found : string_map_get(&plan->databases, database.data);
}

/* A directory that the step made stays for what another has put in it meanwhile. */
static int spare_other(void *context, const struct difference *difference, enum owner owner)
{
    struct plan *plan = context;
    if (owner != OWNER_OTHER)
        return 0;
    struct inode now;
    int r = path_lookup(plan->present, difference->where, &now);
    TRY(is_missing_path(r) ? 0 : r);
    struct difference left = {difference->where, difference->old, r == 0 ? &now : NULL};
    AUTO_BUF struct buf key = {0};
    TRY(path_key(left.where, &key));
    while (left.new &&go_up(&key))
        if (effect_at(plan, &key) == REMOVED)
            TRY(string_map_set(&plan->effects, key.data, NEEDED_AS_DIRECTORY));
    return TRY(clashes(plan, &left)) ? refuse_shared(plan, left.where) : 0;
}

static int check_later(void *context, const struct difference *difference)
{
    struct plan *plan = context;
    struct difference own = *difference;
    if (!TRY(diff_drop_generated(&plan->work->after, plan->present, &own)))
        return DIFF_PRUNE;
    if (!TRY(clashes(plan, &own)))
        return 0;
    if (TRY(repository_index_was_refreshed(&plan->work->after, plan->present, difference->where)))
        return 0;
    return refuse(plan, difference->where, "has changed since");
}

static int make_plan(struct plan *plan)
{
    const struct work *work = plan->work;
    TRY(work_each(work, plan_own, plan));
    TRY(work->alone ? 0 : work_each(work, spare_other, plan));
    return plan->force
               ? 0
               : diff_all_areas(&work->after, plan->present, DIFF_LINKS_TOO, check_later, plan);
}

int undo_check_paths(const struct work *work, const struct tree *present, struct error *error)
{
    AUTO(plan_release) struct plan plan = {.work = work, .present = present, .error = error};
    return make_plan(&plan);
}

static int revert(void *context, const struct difference *difference)
{
    struct plan *plan = context;
    AUTO_BUF struct buf key = {0};
    TRY(path_key(difference->where, &key));
    if (effect_at(plan, &key) < CHANGED_DIRECTORY)
        return 0;
    if (plan->databases.table.count)
        TRY(database_graft(plan->graft, plan->present, difference->where));
    return graft_path(plan->graft, difference->where);
}

int undo_revert_paths(const struct work *work, struct tree *tree, bool force, struct error *error)
{
    AUTO_TREE struct tree present;
    tree_clone(tree, &present);
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &work->source, .is_in_edit = true};
    AUTO(plan_release) struct plan plan = {work, &present, force, error, .graft = &graft};
    TRY(make_plan(&plan));
    TRY(diff_all_areas(&work->after, &work->source, DIFF_LINKS_TOO, revert, &plan));
    return graft_finish(&graft);
}
