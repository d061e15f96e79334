#include "snapd/status/status.h"
#include "snapd/directory/tracker.h"

#include "snapd/status/counts.h"
#include "snapd/status/running.h"
#include "snapd/workspace/listing.h"

static int load_record(const struct caller *caller, const char *name, struct workspace_record *out)
{
    struct id id;
    return workspace_find(caller, name, &id) ?: record_load(caller->daemon->store, id, out);
}

/* On a full disk, what was saved last has to do. */
static int save_and_load_record(const struct caller *caller, const char *name,
                                struct workspace_record *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, name, &workspace));
    if (workspace->volume)
        workspace_save(workspace, NULL);
    return schema_copy(&workspace_record_schema, &workspace->record, out);
}

/* Moves the caller's error into a field of the result. */
static int put_problem(const struct caller *caller, int cause, json_t *result, const char *key)
{
    struct error *error = caller->error;
    AUTO_BUF struct buf text = {0};
    if (cause < 0)
        TRY(buf_printf(&text, "%s%s%s", *error->message ? error->message : error_text(cause),
                       *error->hint ? "; " : "", error->hint));
    *error = (struct error){0};
    return json_put(result, key, json_bytes(text.data));
}

/* A directory that cannot be scanned is part of the answer, and counts as it was last seen. */
static int add_directory(const struct caller *caller, const struct workspace_record *record,
                         struct progress *progress, json_t *result)
{
    json_t *tracking = NULL;
    int r = standing_scan(caller, record->id, progress);
    TRY(r == -ECANCELED ? r : put_problem(caller, r, result, "origin_error"));
    return tracker_describe(caller->daemon, record->root, &tracking)
               ?: json_put(result, "tracking", tracking);
}

static json_t *list_of(const struct report *report)
{
    return json_incref(report->changes) ?: json_array();
}

static json_t *conflicts_of(const struct report *report)
{
    AUTO_JSON json_t *conflicts = json_array();
    ARRAY_EACH (conflict, &report->conflicts)
        if (json_push(conflicts, schema_encode(&conflict_record_schema, conflict, 0)) < 0)
            return NULL;
    return STEAL(conflicts);
}

static int add_changes(const struct caller *caller, const struct workspace_record *record,
                       json_t *result)
{
    GUARD_SHARED(&caller->daemon->removal_lock);
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_STANDING struct standing standing = {0};
    AUTO_REPORT struct report unapplied = {0}, behind = {0};
    TRY(standing_origin(caller, record, &origin));
    TRY(put_problem(caller, origin_check_finished(&origin), result, "unfinished"));
    TRY(standing_open(caller->daemon, record, &standing));
    TRY(standing_unapplied(&standing, &origin, &unapplied));
    TRY(id_is_set(origin.tip.id) ? standing_behind(record, &origin, &behind) : 0);
    json_t *fields = json_pack("{s:I, s:I, s:o, s:o, s:o, s:b}", "unapplied", unapplied.changed,
                               "behind", behind.changed, "changes", list_of(&unapplied),
                               "conflicts", conflicts_of(&unapplied), "incoming", list_of(&behind),
                               "truncated", unapplied.truncated || behind.truncated);
    return json_object_update_new(result, fields) < 0 ? -ENOMEM : 0;
}

int status_describe(const struct caller *caller, const char *name, struct progress *progress,
                    json_t **out)
{
    struct store *store = caller->daemon->store;
    AUTO_RECORD struct workspace_record named = {0}, record = {0};
    AUTO_BUF struct buf mount = {0};
    AUTO_FREE char *stem = strndup(name, name_stem_length(name) ?: SIZE_MAX);
    TRY(stem ? load_record(caller, stem, &named) : -ENOMEM);
    TRY(workspace_mount_path(caller->daemon, named.name, &mount));
    *out = json_pack("{s:s, s:o, s:o, s:o, s:n, s:n}", "workspace", named.name, "parent",
                     record_name_json(store, named.parent), "origin", json_bytes(named.origin),
                     "mount", json_bytes(mount.data), "origin_error", "tracking");
    TRY(named.origin ? add_directory(caller, &named, progress, *out) : 0);
    TRY(save_and_load_record(caller, named.name, &record));
    TRY(json_put(*out, "snapshot", id_as_ref(record.current)));
    return add_changes(caller, &record, *out) ?: running_describe(caller, record.name, *out);
}

struct overview {
    struct caller quiet;
    ARRAY(struct origin) origins; /* each is read once for all its workspaces */
    struct running_list runs;
};

static void overview_release(struct overview *overview)
{
    ARRAY_EACH (origin, &overview->origins)
        origin_release(origin);
    ARRAY_FREE(&overview->origins);
    ARRAY_FREE(&overview->runs);
}

static int origin_for(struct overview *overview, const struct workspace_record *record,
                      struct origin **out)
{
    ARRAY_EACH (origin, &overview->origins)
        if (id_equal(origin->root, record->root))
            return *out = origin, 0;
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    TRY(standing_origin(&overview->quiet, record, &origin));
    TRY(ARRAY_APPEND(&overview->origins, &origin, 1));
    origin = (struct origin)NO_ORIGIN;
    *out = ARRAY_LAST(&overview->origins);
    return 0;
}

/* A workspace that is damaged, or is removed meanwhile, does not keep the others from the list. */
static int extend_row(void *context, const struct workspace_record *record, json_t *row)
{
    struct overview *overview = context;
    AUTO_STANDING struct standing standing = {0};
    struct origin *origin;
    json_int_t count;
    bool known = origin_for(overview, record, &origin) == 0 &&
                 standing_open(overview->quiet.daemon, record, &standing) == 0 &&
                 count_unapplied(&standing, origin, &count) == 0;
    TRY(json_put(row, "unapplied", known ? json_integer(count) : json_null()));
    return json_put(row, "runs", running_names(&overview->runs, record->id));
}

int status_list(const struct caller *caller, json_t **out)
{
    struct error ignored = {0};
    AUTO(overview_release) struct overview overview = {.quiet = *caller};
    overview.quiet.error = &ignored;
    TRY(running_list(caller->daemon, &overview.runs));
    TRY(workspaces_save_all(caller->daemon));
    GUARD_SHARED(&caller->daemon->removal_lock);
    return listing_workspaces(caller->daemon, (struct row_extension){extend_row, &overview}, out);
}

static int find_behind(const struct caller *caller, const char *name, json_int_t *out)
{
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_ORIGIN struct origin seen = NO_ORIGIN, fresh = NO_ORIGIN;
    TRY(name_stem_length(name) ? -EISDIR : load_record(caller, name, &record));
    TRY(standing_origin(caller, &record, &seen));
    bool has_moved = TRY(id_is_set(seen.tip.id) ? standing_quick_scan(&seen) : -ENOENT);
    GUARD_SHARED(&caller->daemon->removal_lock);
    TRY(has_moved ? standing_origin(caller, &record, &fresh) : 0);
    return count_behind(&record, has_moved ? &fresh : &seen, out);
}

json_int_t status_behind(const struct caller *caller, const char *ref)
{
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    json_int_t count;
    return find_behind(&quiet, ref, &count) < 0 ? -1 : count;
}
