/*
 * A fork is examined without its lock, against a new scan of its directory. It is then removed
 * under its lock, if it is still what was examined. Any doubt keeps it.
 */
#include "snapd/status/prune.h"

#include "fs/base/clock.h"
#include "fs/base/map.h"
#include "snapd/catalog/journal_entry.h"
#include "snapd/runs/mounts.h"
#include "snapd/status/counts.h"
#include "snapd/status/leftovers.h"
#include "snapd/status/reservation.h"
#include "snapd/workspace/create.h"

struct idle_fork {
    struct id parent, snapshot;
    struct tree_state state;
};

struct pruning {
    const struct caller *caller;
    const struct prune_request *request;
    struct ids forks;
    struct map scans; /* by the id of a root: 1 if its directory was scanned, 2 if that failed */
    struct idle_fork last; /* that was found to hold no work */
    json_t *removed, *kept;
};

struct candidate {
    struct workspace_record record;
    struct tree_state state; /* that was examined */
    const char *reason;      /* to keep it, or NULL */
    struct buf path;         /* an example of the reason */
};

static void pruning_release(struct pruning *pruning)
{
    ARRAY_FREE(&pruning->forks);
    map_free(&pruning->scans);
}

static void candidate_release(struct candidate *candidate)
{
    record_release(&candidate->record);
    buf_free(&candidate->path);
}

static int add_fork(void *context, const struct workspace_record *record)
{
    struct pruning *pruning = context;
    return id_is_set(record->parent) && !record->throwaway ? ARRAY_PUSH(&pruning->forks, record->id)
                                                           : 0;
}

static const char *reason_in_use(const struct workspace *workspace)
{
    return workspace->runs || reservation_covers(workspace->record.name) ? "running"
           : workspace->pinned                                           ? "mounted"
                                                                         : NULL;
}

static int begin(const struct pruning *pruning, struct id id, struct candidate *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(pruning->caller->daemon, id, &workspace));
    TRY(schema_copy(&workspace_record_schema, &workspace->record, &out->record));
    out->reason = reason_in_use(workspace);
    return workspace->volume && !out->reason ? workspace_save(workspace, NULL) : 0;
}

static int examine_history(const struct pruning *pruning, struct candidate *candidate)
{
    struct store *store = pruning->caller->daemon->store;
    const struct workspace_record *record = &candidate->record;
    AUTO_JOURNAL_ENTRY struct journal_entry last = {0};
    AUTO_STRINGS struct strings snapshots = {0};
    TRY(ok_if_missing(journal_entry_load(store, record->id, record->steps, &last)));
    TRY(catalog_list_keys(store, KEY_TAKEN(record->id, (struct id){""}), &snapshots));
    TRY(catalog_list_keys(store, KEY_LABEL(record->id, ""), &snapshots));
    int64_t used = last.time ?: record->moved ?: record->created;
    if (pruning->request->older_than && used > clock_wall() - pruning->request->older_than)
        candidate->reason = "recent";
    else if (snapshots.count)
        candidate->reason = "snapshots";
    return 0;
}

static int scan_once(struct pruning *pruning, struct candidate *candidate)
{
    const struct workspace_record *record = &candidate->record;
    uint64_t outcome = record->origin ? map_get(&pruning->scans, id_number(record->root)) : 2;
    if (!outcome) {
        int r = standing_scan(pruning->caller, record->id, pruning->request->progress);
        TRY(r == -ECANCELED
                ? r
                : map_set(&pruning->scans, id_number(record->root), outcome = r < 0 ? 2 : 1));
    }
    candidate->reason = outcome == 1 ? NULL : "origin";
    return 0;
}

static int find_work(const struct pruning *pruning, struct standing *standing,
                     struct origin *origin, struct candidate *candidate)
{
    static const char *const leftover_names[] = {[LEFTOVER_HOME] = "home",
                                                 [LEFTOVER_IGNORED] = "ignored",
                                                 [LEFTOVER_STAGED] = "staged",
                                                 [LEFTOVER_COMMITS] = "commits"};
    AUTO_REPORT struct report unapplied = {0};
    TRY(count_unapplied(standing, origin, &unapplied.changed));
    TRY(unapplied.changed ? 0 : standing_unapplied(standing, origin, &unapplied));
    if (unapplied.changed) {
        candidate->reason = "unapplied";
        return 0;
    }
    if (origin_check_finished(origin) < 0 || standing_check_origin(standing, origin) < 0) {
        candidate->reason = "origin";
        return 0;
    }
    int kind = TRY(leftovers_find(standing, origin, &candidate->path));
    candidate->reason =
        pruning->request->force && kind <= LEFTOVER_IGNORED ? NULL : leftover_names[kind];
    return 0;
}

/* Forks that were made together and never changed are examined once. */
static bool is_like_last(const struct pruning *pruning, const struct candidate *candidate)
{
    return id_equal(pruning->last.parent, candidate->record.parent) &&
           id_equal(pruning->last.snapshot, candidate->record.current) &&
           tree_state_same_files(&pruning->last.state, &candidate->state);
}

static int examine_files(struct pruning *pruning, struct candidate *candidate)
{
    const struct workspace_record *record = &candidate->record;
    GUARD_SHARED(&pruning->caller->daemon->removal_lock);
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_STANDING struct standing standing = {0};
    TRY(standing_open(pruning->caller->daemon, record, &standing));
    candidate->state = standing.now.state;
    if (is_like_last(pruning, candidate))
        return 0;
    TRY(standing_origin(pruning->caller, record, &origin));
    TRY(find_work(pruning, &standing, &origin, candidate));
    if (!candidate->reason)
        pruning->last = (struct idle_fork){record->parent, record->current, candidate->state};
    return 0;
}

static int remove_if_unchanged(const struct pruning *pruning, struct candidate *candidate)
{
    struct workspace_record *record = &candidate->record;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    struct tree_state state;
    TRY(workspace_open_id(pruning->caller->daemon, record->id, &workspace));
    TRY(workspace_save(workspace, &state));
    bool same = workspace->record.steps == record->steps &&
                tree_state_same_files(&state, &candidate->state);
    candidate->reason = reason_in_use(workspace) ?: same ? NULL : "recent";
    if (candidate->reason)
        return 0;
    TRY(mounts_unpin(workspace, false, pruning->caller->error));
    TRY(workspace_retire(workspace, false));
    record->current = workspace->record.current;
    return 0;
}

static int decide(struct pruning *pruning, struct id id, struct candidate *candidate)
{
    TRY(begin(pruning, id, candidate));
    TRY(candidate->reason ? 0 : examine_history(pruning, candidate));
    TRY(candidate->reason ? 0 : scan_once(pruning, candidate));
    TRY(candidate->reason ? 0 : examine_files(pruning, candidate));
    return candidate->reason || pruning->request->dry_run ? 0
                                                          : remove_if_unchanged(pruning, candidate);
}

static int prune_one(struct pruning *pruning, struct id id)
{
    AUTO(candidate_release) struct candidate candidate = {0};
    const char *name = candidate.record.name;
    int r = decide(pruning, id, &candidate);
    *pruning->caller->error = (struct error){0};
    if (r == -ECANCELED || !*name)
        return ok_if_missing(r);
    if (r < 0)
        candidate.reason = r == -EBUSY ? "mounted" : "unknown";
    if (!candidate.reason)
        return json_push(pruning->removed, json_pack("{s:s, s:o}", "workspace", name, "snapshot",
                                                     id_as_ref(candidate.record.current)));
    return json_push(pruning->kept,
                     json_pack("{s:s, s:s, s:o}", "workspace", name, "reason", candidate.reason,
                               "path", json_bytes(candidate.path.data)));
}

int prune_forks(const struct caller *caller, const struct prune_request *request, json_t **out)
{
    AUTO_JSON json_t *removed = json_array(), *kept = json_array();
    AUTO(pruning_release)
    struct pruning pruning = {caller, request, .removed = removed, .kept = kept};
    *out = json_pack("{s:O, s:O}", "removed", removed, "kept", kept);
    TRY(*out ? records_each(caller->daemon->store, add_fork, &pruning) : -ENOMEM);
    int r = 0;
    ARRAY_EACH (id, &pruning.forks)
        r = r ?: prune_one(&pruning, *id);
    return store_sync(caller->daemon->store) ?: r;
}
