/* What `config` sets for an origin. */
#include "snapd/directory/directory.h"

#include "snapd/core/hostpath.h"
#include "snapd/directory/tracker.h"
#include "snapd/runs/run.h"

int directory_set_tracked(const struct caller *caller, struct id workspace, bool tracked)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_BUF struct buf batch = {0};
    origin.may_be_gone = true;
    TRY(origin_open_id(caller, workspace, &origin));
    GUARD_SHARED(&caller->daemon->removal_lock);
    origin.record.tracked = tracked;
    TRY(origin_save(&origin, NULL, &batch) ?: store_sync(caller->daemon->store));
    return tracker_set(caller, origin.root, tracked);
}

struct family {
    struct id root;
    struct ids members;
};

static int add_if_member(void *context, const char *key, void *record)
{
    struct family *family = context;
    return id_equal(((const struct workspace_record *)record)->root, family->root)
               ? ARRAY_PUSH(&family->members, id_parse(key))
               : 0;
}

/* They have the project at the old path. */
static int check_no_runs(const struct caller *caller, struct id id)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    if (!TRY(was_found(workspace_open_id(caller->daemon, id, &workspace))))
        return 0;
    return runs_check_none(workspace, "stop them first", caller->error);
}

/* A removed workspace can come back, and its forks find the origin through it. */
static int move_removed(struct store *store, struct id id, const char *path)
{
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_BUF struct buf batch = {0};
    if (!TRY(was_found(record_load(store, id, &record))))
        return 0;
    return text_set(&record.origin, path) ?: record_put(&batch, &record) ?: store_apply(store, &batch);
}

static int move_member(struct daemon *daemon, struct id id, const char *path)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_BUF struct buf batch = {0};
    if (!TRY(was_found(workspace_open_id(daemon, id, &workspace))))
        return move_removed(daemon->store, id, path);
    struct workspace_record record = workspace->record;
    char *old = record.origin;
    int r = (record.origin = strdup(path)) ? workspace_replace_record(workspace, &record, &batch)
                                           : -ENOMEM;
    free(r < 0 ? record.origin : old);
    return r;
}

static int move_family(const struct caller *caller, struct family *family, const char *path)
{
    struct daemon *daemon = caller->daemon;
    GUARD_EXCLUSIVE(&daemon->removal_lock); /* so that no fork is made meanwhile */
    TRY(catalog_scan(daemon->store, KEY_ALL_WORKSPACES, &workspace_record_schema, add_if_member,
                     family));
    ARRAY_EACH (id, &family->members)
        TRY(check_no_runs(caller, *id));
    ARRAY_EACH (id, &family->members)
        TRY(move_member(daemon, *id, path));
    return store_sync(daemon->store);
}

int directory_point_to(const struct caller *caller, struct id workspace, const char *path)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_BUF struct buf resolved = {0};
    origin.may_be_gone = true;
    TRY(host_path_project(caller, path, &resolved));
    TRY(origin_open_id(caller, workspace, &origin));
    struct family family = {.root = origin.root};
    int r = move_family(caller, &family, resolved.data);
    ARRAY_FREE(&family.members);
    return r ?: tracker_set(caller, origin.root, origin.record.tracked);
}
