/*
 * Mark and sweep. From store_collect_begin() on, whatever is put is safe, and nothing can come to
 * need an older object except by way of something that needed it already. So it is enough to find
 * all that was needed at some moment after that. What is needed moves about, though, and the roots
 * are gathered in the order in which it can move, so that it cannot slip from a place not yet
 * visited to one that has been:
 *
 * 1. Volumes with no head: an import or a `put` keeps its volume until the data has a home.
 * 2. The heads in the catalog, from which a workspace may be loaded at any time.
 * 3. Each loaded workspace, under its lock, so that no state is between a save and its snapshot.
 * 4. The heads again, and the snapshots. None is removed meanwhile, so one that a fork or a
 *    restore has carried back to a workspace is still there. The same goes for unpacked layers.
 * 5. Volumes with no head again: a reader anchors what it took from a workspace.
 */
#include "snapd/gc/collect.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/image/layer_cache.h"
#include "fs/store/upkeep.h"
#include "fs/tree/reach.h"
#include "snapd/gc/retention.h"
#include "snapd/gc/splice.h"
#include "snapd/images/cache.h"
#include "snapd/runs/log_files.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/step.h"

#define THROWAWAY_GRACE (3600 * SECOND) /* to look at a run that had --discard */
#define REGULAR_INTERVAL (3600 * SECOND)
#define SHORTEST_INTERVAL (10 * SECOND)
#define WORTH_COLLECTING (1024 * MIB) /* of growth, or half the store if that is more */
enum {
    THOROUGH_PERCENT = 3, /* of garbage, for a pack to be rewritten */
    THRIFTY_PERCENT = 40,
    SYNC_LIMIT = 1000, /* each makes the next one slower, until it has expired */
};

static int report(const struct collect_request *request, enum collect_phase phase)
{
    return request->progress ? request->progress(request->context, phase) : 0;
}

static int expire(struct daemon *daemon, const struct collect_request *request, json_int_t *expired)
{
    struct retention_policy policy = {.older_than = request->older_than,
                                      .spares_removed = request->automatic,
                                      .throwaway_grace =
                                          store_is_starved(daemon->store) ? 0 : THROWAWAY_GRACE};
    GUARD_EXCLUSIVE(&daemon->removal_lock);
    AUTO_RETENTION struct retention retention = {0};
    daemon->syncs = 0;
    TRY(retention_plan(daemon, &policy, &retention));
    *expired += retention.expired;
    TRY(retention_apply(daemon, &retention) ?: splice_expired(daemon) ?: authorship_sweep(daemon->store));
    /* A crash must not bring back a run whose transcript has gone. */
    return store_sync(daemon->store) ?: log_files_sweep(daemon);
}

/* Deleted files are freed only once a workspace's stored state is without them. */
static int bring_up_to_date(struct workspace *workspace, void *context)
{
    const struct collect_request *request = context;
    struct id unused;
    if (request->automatic)
        volume_save(workspace->volume, NULL);
    else
        step_snapshot(workspace, KIND_CHECKPOINT, &unused);
    return 0;
}

static int add_workspace_roots(struct workspace *workspace, void *roots)
{
    return volume_roots(workspace->volume, roots);
}

static int add_head_roots(void *roots, const struct change *entry)
{
    struct tree_state state;
    TRY(tree_state_decode(entry->value, entry->length, &state));
    return reach_state_roots(&state, roots);
}

static int add_snapshot_roots(void *roots, const struct snapshot *snapshot)
{
    return reach_state_roots(&snapshot->state, roots);
}

static int gather_roots(struct daemon *daemon, struct object_refs *roots)
{
    GUARD_SHARED(&daemon->removal_lock);
    TRY(engine_headless_roots(daemon->engine, roots));
    TRY(store_scan(daemon->store, KEY_ALL_HEADS.text, add_head_roots, roots));
    TRY(workspaces_each_open(daemon, add_workspace_roots, roots));
    TRY(store_scan(daemon->store, KEY_ALL_HEADS.text, add_head_roots, roots));
    TRY(snapshots_each(daemon->store, add_snapshot_roots, roots));
    TRY(layer_cache_roots(daemon->store, roots));
    return engine_headless_roots(daemon->engine, roots);
}

struct marking {
    struct daemon *daemon;
    bool repaired;
    struct map live;
};

static int mark_object(void *context, struct location where)
{
    struct marking *marking = context;
    if (marking->daemon->closing)
        return -ECANCELED;
    if (where.size == 0)
        return marking->repaired ? 0 : -EBADMSG;
    if (map_get(&marking->live, where.position))
        return 0;
    return map_set(&marking->live, where.position, where.size) ?: 1;
}

static int mark_and_sweep(struct marking *marking, const struct collect_request *request)
{
    struct daemon *daemon = marking->daemon;
    AUTO_ARRAY struct object_refs roots = {0};
    TRY(gather_roots(daemon, &roots));
    TRY(report(request, PHASE_GATHERED));
    ARRAY_EACH (root, &roots)
        TRY(reach_walk(engine_pool(daemon->engine), root, mark_object, marking));
    TRY(report(request, PHASE_MARKED));
    /* A crash must not bring back a head or a snapshot that was not marked. */
    TRY(store_sync(daemon->store));
    return store_sweep(daemon->store, &marking->live,
                       request->automatic ? THRIFTY_PERCENT : THOROUGH_PERCENT);
}

static int run_phases(struct daemon *daemon, const struct collect_request *request, bool repaired,
                      json_int_t *expired)
{
    TRY(report(request, PHASE_BEGUN));
    TRY(workspaces_each_open(daemon, bring_up_to_date, (void *)request));
    TRY(expire(daemon, request, expired));
    TRY(report(request, PHASE_EXPIRED));
    struct marking marking = {.daemon = daemon, .repaired = repaired};
    int r = mark_and_sweep(&marking, request);
    map_free(&marking.live);
    return r;
}

static int attempt(struct daemon *daemon, const struct collect_request *request, bool repaired,
                   json_int_t *expired)
{
    TRY(store_collect_begin(daemon->store));
    int r = run_phases(daemon, request, repaired, expired);
    store_collect_end(daemon->store);
    daemon->collections++;
    return r;
}

struct last_collection {
    json_int_t time;
    json_int_t size; /* of the packs afterwards */
};

static const struct schema last_collection_schema =
    SCHEMA(struct last_collection, FIELD(struct last_collection, time),
           FIELD(struct last_collection, size));

/* If this fails, the next collection only comes early. */
static void note_collection(struct store *store, uint64_t size)
{
    AUTO_BUF struct buf batch = {0};
    struct last_collection last = {clock_wall(), (json_int_t)size};
    if (catalog_save(&batch, KEY_LAST_COLLECTION, &last_collection_schema, &last) == 0)
        store_apply(store, &batch);
}

int collect(struct daemon *daemon, const struct collect_request *request,
            struct collect_result *out)
{
    struct store *store = daemon->store;
    GUARD(&daemon->upkeep_lock);
    uint64_t before, after;
    *out = (struct collect_result){0};
    mount_pool_close_all(daemon->mount_pool); /* each holds on to the last tree that it showed */
    TRY(store_size(store, &before));
    if (!request->automatic || store_is_starved(store) || image_cache_is_stale(daemon))
        TRY(image_cache_clear(daemon, &out->freed));
    int r = attempt(daemon, request, false, &out->expired);
    /* What a damaged index has lost is still in some pack, which must not be taken for garbage. */
    if (r == -EBADMSG) {
        log_line("garbage collection found damage, so the index is rebuilt");
        r = store_repair(store) ?: attempt(daemon, request, true, &out->expired);
    }
    TRY(store_size(store, &after));
    note_collection(store, after);
    out->freed += (json_int_t)(before - min_u64(before, after));
    out->stored = (json_int_t)after;
    return r;
}

static bool is_due(struct store *store)
{
    struct last_collection last = {0};
    uint64_t size = 0;
    if (store_size(store, &size) < 0)
        return false;
    if (catalog_load(store, KEY_LAST_COLLECTION, &last_collection_schema, &last) < 0) {
        note_collection(store, 0);
        return false;
    }
    uint64_t size_then = (uint64_t)last.size;
    int64_t since = llabs(clock_wall() - last.time);
    return since > REGULAR_INTERVAL || (store_is_starved(store) && since > SHORTEST_INTERVAL) ||
           size > size_then + max_u64(WORTH_COLLECTING, size_then / 2);
}

static int expire_if_crowded(struct daemon *daemon, const struct collect_request *request)
{
    if (daemon->syncs < SYNC_LIMIT)
        return 0;
    GUARD(&daemon->upkeep_lock);
    return expire(daemon, request, &(json_int_t){0});
}

void collect_if_due(void *context)
{
    struct daemon *daemon = context;
    struct collect_result result = {0};
    bool spare =
        (daemon->pulls || clock_steady() < daemon->spare_until) && !store_is_starved(daemon->store);
    struct collect_request request = {.older_than = -1, .automatic = true};
    int r = spare                   ? 0
            : is_due(daemon->store) ? collect(daemon, &request, &result)
                                    : expire_if_crowded(daemon, &request);
    if (r < 0 && r != -ECANCELED)
        log_line("cannot collect: %s", error_text(r));
    else if (r == 0 && result.freed)
        log_line("collected %lld bytes and %lld snapshots", result.freed, result.expired);
}
