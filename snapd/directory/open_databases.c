#include "snapd/directory/open_databases.h"

#include "fs/base/io.h"
#include "fs/transfer/host.h"
#include "fs/transfer/host_database.h"
#include "snapd/watch/held_files.h"

#include <fcntl.h>

struct check {
    const struct origin *origin;
    struct database_memo memo;
    struct map checked; /* by the keys of databases */
    pid_t user;
};

static void check_release(struct check *check)
{
    database_memo_release(&check->memo);
    map_free(&check->checked);
}

static int is_in_use(void *context, const struct tree *tree, const char *path)
{
    (void)tree;
    struct check *check = context;
    check->user = host_find_user(check->origin->fd, path);
    return check->user != 0;
}

static int refuse(const struct check *check, const struct database *database)
{
    AUTO_BUF struct buf name = {0};
    read_file(AT_FDCWD, phrase("/proc/%d/comm", check->user).text, &name);
    struct phrase process =
        name.length ? phrase("%.*s (process %d)", (int)name.length - 1, name.data, check->user)
                    : phrase("a process");
    return FAIL_HINT(check->origin->caller->error, -EBUSY,
                     "stop it and try again, or name other paths after --",
                     "%s has the %s database %s/%s open", process.text, database->engine->name,
                     check->origin->path.data, database_name(database));
}

static int check_path(struct check *check, const char *path)
{
    const struct origin *origin = check->origin;
    AUTO_DATABASE struct database database = {0};
    if (!TRY(host_database_classify(origin->fd, path, &check->memo, &database)) ||
        database_is_setting(&database, path))
        return 0;
    uint64_t key = database_key(&database, AREA_PROJECT);
    if (map_get(&check->checked, key))
        return 0;
    TRY(map_set(&check->checked, key, 1));
    STORED_TREE(tree, engine_pool(origin->caller->daemon->engine), &origin->tip.state);
    int open =
        database_is_open((struct database_watch){is_in_use, check}, &tree, AREA_PROJECT, &database);
    return open > 0 ? refuse(check, &database) : open;
}

/* One that the import leaves out is never written. */
static int check_held(struct check *check, const char *path)
{
    STORED_TREE(tree, engine_pool(check->origin->caller->daemon->engine),
                &check->origin->tip.state);
    struct inode file;
    TRY(content_find(&tree, path, &file));
    return is_present(&file) ? check_path(check, path) : 0;
}

int databases_check_all_closed(const struct origin *origin)
{
    AUTO(check_release) struct check check = {.origin = origin};
    AUTO_STRINGS struct strings held = {0};
    TRY(held_files_list(NULL, origin->path.data, &held));
    ARRAY_EACH (path, &held)
        TRY(check_held(&check, *path));
    return 0;
}

int databases_check_closed(const struct origin *origin, const struct host_write *write)
{
    AUTO(check_release) struct check check = {.origin = origin};
    ARRAY_EACH (change, &write->changes)
        TRY(check_path(&check, change->path));
    return 0;
}
