#include "snapd/directory/directory.h"

#include "snapd/landing/landing.h"
#include "snapd/runs/run.h"
#include "snapd/workspace/history.h"

/* The tip is held by the record, so the scan's drafts need not outlive it. */
int directory_scan(const struct caller *caller, struct id root, struct progress *progress,
                   struct origin *origin)
{
    AUTO_DRAFTS struct drafts drafts = {.daemon = caller->daemon};
    return origin_open_id(caller, root, origin) ?: origin_scan(origin, &drafts, progress);
}

int directory_refresh(const struct caller *caller, struct id root, bool both,
                      enum freshness freshness, struct progress *progress)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    bool strict = freshness == FRESH_OR_FAIL;
    origin.needs_databases = strict;
    int r = directory_scan(caller, root, progress, &origin);
    if (r == 0 && both)
        r = landing_sync(&origin, root, strict);
    if (strict || r == -ECANCELED)
        return r;
    *caller->error = (struct error){0};
    return 0;
}

void directory_sync_if_possible(const struct origin *origin)
{
    landing_sync(origin, origin->root, true);
    *origin->caller->error = (struct error){0};
}

int directory_check_no_runs(const struct caller *caller, struct id root, enum live_runs runs)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, root, &workspace));
    return runs == RUNS_REFUSE ? runs_check_none(workspace, LIVE_RUNS_HINT, caller->error) : 0;
}

static int take(const struct caller *caller, struct id id, const struct snapshot_request *request,
                json_t **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, id, &workspace));
    return snapshot_create(workspace, request, caller->error)
               ?: snapshot_describe(workspace, request, out);
}

static int check_history(const struct origin *origin, const struct snapshot_request *request)
{
    AUTO_WORKSPACE struct workspace *history = NULL;
    TRY(history_open(origin->caller->daemon, origin->root, &history));
    return snapshot_check(history, request, origin->caller->error);
}

/* A conflict must not keep the user from saving: each is then saved as it is. */
static int take_workspace(const struct origin *origin, const struct snapshot_request *request,
                          json_t **out)
{
    struct error *error = origin->caller->error;
    TRY(check_history(origin, request));
    int r = landing_sync(origin, origin->root, false);
    TRY(r == -ENOTEMPTY ? 0 : r);
    AUTO_JSON json_t *reason = json_bytes(r < 0 ? error->message : NULL);
    *error = (struct error){0};
    TRY(take(origin->caller, origin->root, request, out));
    TRY(json_put(*out, "origin_snapshot", id_as_ref(origin->tip.id)));
    return json_put(*out, "not_updated", STEAL(reason));
}

int directory_snapshot(const struct caller *caller, struct id root, bool both,
                       const struct snapshot_request *request, struct progress *progress,
                       json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_JSON json_t *unused = NULL;
    origin.needs_databases = true;
    TRY(directory_scan(caller, root, progress, &origin));
    TRY(both ? take_workspace(&origin, request, out) : 0);
    TRY(take(caller, history_id(root), request, both ? &unused : out));
    TRY(json_put(*out, "unreadable", json_integer((json_int_t)progress->unreadable)));
    return store_sync(caller->daemon->store);
}
