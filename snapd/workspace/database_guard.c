#include "snapd/workspace/database_guard.h"

#include "fs/database/in_tree.h"
#include "fs/merge/database.h"
#include "snapd/core/paths.h"

enum {
    LONG_WALK = 500 /* differences, after which it pays to ask whether the mount is in use at all */
};

struct guard {
    const struct guarded_edit *edit;
    bool by_file;
    size_t visited;
    enum area area; /* that the walk is in */
    struct database_memo memo;
    struct map checked; /* by the keys of databases */
};

static void guard_release(struct guard *guard)
{
    database_memo_release(&guard->memo);
    map_free(&guard->checked);
}

static int is_locked(void *context, const struct tree *tree, const char *path)
{
    const struct guard *guard = context;
    const struct mount *mount = guard->edit->workspace->mount;
    struct inode inode;
    TRY(database_lookup(tree, (struct tree_path){guard->area, path}, &inode));
    return mount && is_present(&inode) ? mount_is_locked(mount, serial_of(tree, inode.id)) : 0;
}

static int check_closed(struct guard *guard, const struct database *database)
{
    int open = database_is_open((struct database_watch){is_locked, guard}, guard->edit->before,
                                guard->area, database);
    return open <= 0 ? open
                     : FAIL_HINT(guard->edit->error, -EBUSY, "stop that process and try again",
                                 "a process has the %s database %s%s open", database->engine->name,
                                 user_path_prefix(guard->area), database_name(database));
}

static int check_logs_follow(const struct guard *guard, const struct database *database)
{
    const struct guarded_edit *edit = guard->edit;
    AUTO_BUF struct buf path = {0};
    for (const char *const *ending = database->engine->logs; *ending; ending++) {
        struct inode old, new;
        TRY(database_member_path(database, *ending, &path));
        struct tree_path where = {guard->area, path.data};
        TRY(database_find_data(edit->before, where, DATABASE_LOG, &old));
        TRY(database_find_data(edit->after, where, DATABASE_LOG, &new));
        int stays =
            TRY(is_present(&old) ? content_equal(edit->before, &old, edit->after, &new) : 0);
        if (stays)
            return FAIL_HINT(guard->edit->error, -EINVAL,
                             "remove the log first, which discards the commits in it",
                             "%s%s is the log of the old %s, and would corrupt the new one",
                             user_path_prefix(guard->area), path.data, database_name(database));
    }
    return 0;
}

static int check_difference(void *context, const struct difference *difference)
{
    struct guard *guard = context;
    const char *path = difference->where.path;
    AUTO_DATABASE struct database database = {0};
    guard->area = difference->where.area;
    if (!TRY(database_identify(
            &(struct database_sides){.ours = guard->edit->before,
                                     .theirs = guard->by_file ? guard->edit->after : NULL,
                                     .memo = &guard->memo},
            difference->where, &database)))
        return difference->old || guard->by_file ? 0 : DIFF_PRUNE;
    if (database_is_setting(&database, path))
        return 0;
    uint64_t key = database_key(&database, guard->area);
    if (!map_get(&guard->checked, key))
        TRY(map_set(&guard->checked, key, 1) ?: check_closed(guard, &database));
    if (!guard->by_file || strcmp(path, buf_text(&database.path)) != 0)
        return 0;
    if (TRY(content_equal(guard->edit->before, difference->old ?: &no_file, guard->edit->after,
                          difference->new ?: &no_file)))
        return 0;
    return check_logs_follow(guard, &database);
}

int database_guard_files(const struct guarded_edit *edit)
{
    AUTO(guard_release) struct guard guard = {.edit = edit, .by_file = true};
    return diff_all_areas(edit->before, edit->after, DIFF_CONTENT, check_difference, &guard);
}

int database_guard_path(const struct guarded_edit *edit, struct tree_path where)
{
    AUTO(guard_release) struct guard guard = {.edit = edit, .by_file = true};
    return diff_trees(edit->before, edit->after, where, DIFF_CONTENT, check_difference, &guard);
}

static int check_while_in_use(void *context, const struct difference *difference)
{
    struct guard *guard = context;
    if (++guard->visited == LONG_WALK && mount_is_locked(guard->edit->workspace->mount, 0) == 0)
        return 1;
    return check_difference(guard, difference);
}

int database_guard_rewind(const struct guarded_edit *edit)
{
    const struct workspace *workspace = edit->workspace;
    if (!workspace->mount || (!workspace->pinned && !workspace->runs))
        return 0;
    AUTO(guard_release) struct guard guard = {.edit = edit};
    int r = diff_all_areas(edit->before, edit->after, DIFF_CONTENT, check_while_in_use, &guard);
    return r == -EBUSY ? r : 0;
}
