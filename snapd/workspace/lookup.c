/* Which workspace a name or "." stands for, and where a workspace is mounted. */
#include "fs/base/directory.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/core/mount_directory.h"
#include "snapd/workspace/history.h"
#include "snapd/workspace/workspace.h"

static int find_by_name(const struct caller *caller, const char *name, struct id *out)
{
    int r = catalog_get_id(caller->daemon->store, KEY_NAME(name), out);
    return r == -ENOENT ? name_unknown(caller, name) : r;
}

int workspace_default_mount(const struct daemon *daemon, const char *name, struct buf *out)
{
    return mount_directory_find(daemon->path, out) ?: buf_printf(out, "/%s", name);
}

int workspace_mount_path(const struct daemon *daemon, const char *name, struct buf *out)
{
    AUTO_MOUNT_RECORD struct mount_record mount = {0};
    int r = catalog_load(daemon->store, KEY_MOUNT(name), &mount_record_schema, &mount);
    if (r < 0)
        return ok_if_missing(r);
    TRY(mount.path ? buf_printf(out, "%s", mount.path)
                   : workspace_default_mount(daemon, name, out));
    return 1;
}

/* A mount's path may be a symlink to it. Resolving that in full would look into the mount. */
static bool mount_holds(const char *mount, const char *directory)
{
    char target[PATH_MAX] = "";
    return path_is_within(directory, mount) ||
           (readlink(mount, target, sizeof(target) - 1) > 0 && path_is_within(directory, target));
}

/* Returns 1 with the workspace whose mount holds the caller's directory. */
static int find_by_mount(const struct caller *caller, struct id *out)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(catalog_list_keys(caller->daemon->store, KEY_MOUNT(""), &names));
    ARRAY_EACH (name, &names) {
        AUTO_BUF struct buf path = {0};
        TRY(workspace_mount_path(caller->daemon, *name, &path));
        if (path.length && mount_holds(path.data, caller->directory))
            return find_by_name(caller, *name, out) ?: 1;
    }
    return 0;
}

struct origin_search {
    struct store *store;
    const char *directory;
    size_t longest, count, tracked;
    struct id found;
    struct buf names;
};

static bool is_tracked(struct store *store, struct id root)
{
    AUTO_ORIGIN_RECORD struct origin_record origin = {0};
    return origin_record_load(store, root, &origin) == 0 && origin.tracked;
}

/* The nearest origin above the directory wins, and of several imports the one that is tracked. */
static int match_origin(void *context, const struct workspace_record *record)
{
    struct origin_search *search = context;
    const char *origin = record->origin;
    if (!origin || id_is_set(record->parent) || strlen(origin) < search->longest ||
        !path_is_within(search->directory, origin))
        return 0;
    if (strlen(origin) > search->longest) {
        search->longest = strlen(origin);
        search->count = search->tracked = 0;
        buf_resize(&search->names, 0);
    }
    if (!search->tracked)
        search->found = record->id;
    search->tracked += is_tracked(search->store, record->id);
    return buf_printf(&search->names, "%s%s", search->count++ ? ", " : "", record->name);
}

static int find_by_origin(const struct caller *caller, struct id *out)
{
    struct origin_search search = {caller->daemon->store, .directory = caller->directory};
    int r = records_each(caller->daemon->store, match_origin, &search);
    AUTO_BUF struct buf names = search.names;
    TRY(r);
    if (search.count == 0)
        return FAIL_HINT(caller->error, -ENOENT,
                         "name a workspace, or create one with: snapfs init .",
                         "%s is not in any workspace's directory or mount", caller->directory);
    if (search.count > 1 && search.tracked != 1)
        return FAIL_HINT(
            caller->error, -EINVAL,
            "name one of them, or track just one with snapfs config WS --track or --no-track",
            "several workspaces were made from this directory: %s", names.data);
    *out = search.found;
    return 0;
}

static int find_history(const struct caller *caller, const char *name, struct id *out)
{
    AUTO_FREE char *stem = strndup(name, name_stem_length(name));
    AUTO_RECORD struct workspace_record record = {0};
    TRY(stem ? workspace_find(caller, stem, out) : -ENOMEM);
    TRY(record_load(caller->daemon->store, *out, &record));
    int r = record.origin ? history_ensure(caller->daemon, record.root) : -ENOENT;
    *out = history_id(record.root);
    return r == -ENOENT ? FAIL(caller->error, r, "%s has no origin", record.name) : r;
}

static bool find_imported(const struct caller *caller, const char *name, struct id *root)
{
    AUTO_RECORD struct workspace_record record = {0};
    return find_by_name(caller, name, root) == 0 &&
           record_load(caller->daemon->store, *root, &record) == 0 && record.origin &&
           !id_is_set(record.parent);
}

bool workspace_find_in_origin(const struct caller *caller, const char *name, struct id *root)
{
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    if (strcmp(name, ".") != 0)
        return false;
    return caller->dot ? find_imported(&quiet, caller->dot, root)
                       : caller->directory && find_by_mount(&quiet, root) == 0 &&
                             find_by_origin(&quiet, root) == 0;
}

int workspace_find(const struct caller *caller, const char *name, struct id *out)
{
    if (strchr(name, '@'))
        return FAIL_HINT(caller->error, -EINVAL, "fork it to get one",
                         "\"%s\" names a snapshot, and a workspace is needed here", name);
    if (name_stem_length(name))
        return find_history(caller, name, out);
    if (strcmp(name, ".") != 0)
        return find_by_name(caller, name, out);
    if (caller->dot)
        return find_by_name(caller, caller->dot, out);
    if (!caller->directory)
        return FAIL_HINT(caller->error, -EINVAL, "name a workspace",
                         "\".\" needs a current directory, and there is none");
    return TRY(find_by_mount(caller, out)) ? 0 : find_by_origin(caller, out);
}

int workspace_find_own(const struct caller *caller, const char *name, struct id *out)
{
    TRY(workspace_find(caller, name, out));
    return name_stem_length(name)
               ? FAIL_HINT(caller->error, -EINVAL, "fork it to get one",
                           "%s is the directory itself, and a workspace is needed here", name)
               : 0;
}
