/*
 * A snapshot stays while something holds it: a workspace that began as it or is at it, a label that
 * a workspace can see, the user's having taken or pushed it, a live run, or a step that starts or
 * ends at it and is recent or `kept`. Age is thus counted from a snapshot's last use, so what a
 * restore has just replaced stays however old it is. An origin holds its last scan and its last
 * apply, and its history has steps like a workspace's, which age by other rules (thinning.c). And
 * what is held holds in turn whatever a merge with it could start from, and the records that lead
 * there. A workspace that was removed goes on holding all this while the policy spares it.
 *
 * Work goes on meanwhile, but only adds new snapshots and new holds on a workspace's current one.
 * So the candidates are listed first, then the workspaces, then the other holds: one that is
 * missed in one place is found in a later one.
 */
#include "snapd/gc/retention.h"

#include "fs/base/clock.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/catalog/run_record.h"
#include "snapd/core/options.h"
#include "snapd/gc/retention_bases.h"
#include "snapd/gc/thinning.h"
#include "snapd/workspace/history.h"

struct candidate {
    struct id id, workspace;
    bool removed, partial, foreign;
};

struct owner {
    struct id id, parent;
    bool alive;      /* not removed, or can still be brought back */
    bool ancestor;   /* of one that is alive, which can see its labels */
    bool mentioned;  /* by a snapshot that stays */
    bool is_history; /* of its parent's origin, and kept for as long as that is */
    int64_t keep_for, fresh_since;
    json_int_t steps, keep; /* the number of its last step, and how many of them stay */
};

struct retention_scan {
    struct daemon *daemon;
    struct store *store;
    const struct retention_policy *policy;
    struct retention *out;
    int64_t now;
    ARRAY(struct candidate) candidates;
    ARRAY(struct owner) owners;
    struct map owner_index;   /* by id: one more than the index */
    struct ancestry ancestry; /* of all that is held */
};

static void scan_release(struct retention_scan *scan)
{
    ARRAY_FREE(&scan->candidates);
    ARRAY_FREE(&scan->owners);
    map_free(&scan->owner_index);
    ancestry_release(&scan->ancestry);
}

void retention_release(struct retention *retention)
{
    ARRAY_EACH (batch, &retention->batches)
        buf_free(batch);
    ARRAY_FREE(&retention->batches);
    map_free(&retention->held_by);
}

/* Gives a batch with room for a few changes that belong together. */
static int next_batch(struct retention_scan *scan, struct buf **out)
{
    struct bufs *batches = &scan->out->batches;
    const struct buf *last = ARRAY_LAST(batches);
    if (!last || last->length > BATCH_TARGET)
        TRY(ARRAY_PUSH(batches, (struct buf){0}));
    *out = ARRAY_LAST(batches);
    return 0;
}

static int drop(struct retention_scan *scan, struct catalog_key key)
{
    struct buf *batch;
    TRY(next_batch(scan, &batch));
    return catalog_delete(batch, key);
}

static struct owner *find_owner(const struct retention_scan *scan, struct id id)
{
    uint64_t index = map_get(&scan->owner_index, id_number(id));
    return index ? &scan->owners.items[index - 1] : NULL;
}

static bool is_held(const struct retention_scan *scan, struct id snapshot)
{
    return map_get(&scan->out->held_by, id_number(snapshot));
}

static int hold(struct retention_scan *scan, struct id snapshot, uint64_t holder)
{
    struct map *held_by = &scan->out->held_by;
    uint64_t other = map_get(held_by, id_number(snapshot));
    return id_is_set(snapshot) ? map_set(held_by, id_number(snapshot),
                                         other && other != holder ? HELD_BY_SEVERAL : holder)
                               : 0;
}

static int list_candidate(void *context, const struct snapshot *snapshot)
{
    struct retention_scan *scan = context;
    return ARRAY_PUSH(&scan->candidates,
                      (struct candidate){snapshot->id, snapshot->workspace, snapshot->removed,
                                         snapshot->partial, snapshot_is_foreign(snapshot)});
}

static bool is_spared(const struct retention_scan *scan, const struct workspace_record *removed,
                      int64_t keep_for)
{
    const struct retention_policy *policy = scan->policy;
    return policy->spares_removed &&
           scan->now - removed->removed < (removed->throwaway ? policy->throwaway_grace : keep_for);
}

static int list_owner(void *context, const char *key, void *loaded)
{
    struct retention_scan *scan = context;
    const struct workspace_record *record = loaded;
    int64_t older_than = scan->policy->older_than,
            keep_for = options_keep_for(config_options(record->config)) ?: INT64_MAX;
    struct owner owner = {
        .id = id_parse(key),
        .parent = record->parent,
        .alive = !record->is_directory && (!record->removed || is_spared(scan, record, keep_for)),
        .is_history = record->is_directory,
        .keep_for = older_than < 0 ? keep_for : older_than,
        .fresh_since = scan->now - (older_than < 0 ? keep_for : older_than),
        .steps = record->steps,
        .keep = options_keep(config_options(record->config)),
    };
    TRY(ARRAY_PUSH(&scan->owners, owner));
    TRY(map_set(&scan->owner_index, id_number(owner.id), scan->owners.count));
    return owner.alive ? hold(scan, record->base, id_number(owner.id))
                             ?: hold(scan, record->current, id_number(owner.id))
                       : 0;
}

static void mark_ancestors(const struct retention_scan *scan)
{
    ARRAY_EACH (owner, &scan->owners)
        for (struct owner *above = owner;
             owner->alive && (above = find_owner(scan, above->parent)) && !above->ancestor;)
            above->ancestor = true;
}

static void mark_histories(const struct retention_scan *scan)
{
    ARRAY_EACH (owner, &scan->owners) {
        const struct owner *root = owner->is_history ? find_owner(scan, owner->parent) : NULL;
        if (!root)
            continue;
        owner->alive = root->alive || root->ancestor;
        owner->keep_for = root->keep_for;
    }
}

/* For keys that start with the id of a workspace. */
static const struct owner *owner_of_key(const struct retention_scan *scan, const char *key)
{
    return find_owner(scan, id_parse(phrase("%.*s", ID_LENGTH, key).text));
}

/* A workspace that is not listed was made after the listing. */
static int review_label(void *context, const struct label *label)
{
    struct retention_scan *scan = context;
    const struct owner *owner = find_owner(scan, label->workspace);
    if (owner && !owner->alive && !owner->ancestor)
        return drop(scan, KEY_LABEL(label->workspace, label->name));
    return hold(scan, label->snapshot,
                !owner || owner->ancestor ? HELD_BY_SEVERAL : id_number(owner->id));
}

static int review_taken(void *context, const char *key, void *record)
{
    const struct taken_record *taken = record;
    struct retention_scan *scan = context;
    const struct owner *owner = owner_of_key(scan, key);
    if (owner &&
        (!owner->alive || (scan->policy->older_than >= 0 && taken->time <= owner->fresh_since)))
        return drop(scan, catalog_key("%s%s", KEY_ALL_TAKEN.text, key));
    return hold(scan, taken->snapshot, owner ? id_number(owner->id) : HELD_BY_SEVERAL);
}

static int review_running(struct retention_scan *scan)
{
    AUTO_ARRAY struct key_numbers numbers = {0};
    TRY(catalog_list_numbers(scan->store, KEY_ALL_RUNNING, &numbers));
    ARRAY_EACH (number, &numbers) {
        AUTO_RUN_RECORD struct run_record run = {0};
        int r = run_record_load(scan->store, *number, &run);
        TRY(r == -ENOENT ? 0 : r ?: hold(scan, run.before, id_number(run.workspace)));
    }
    return 0;
}

static int review_origin(void *context, const char *key, void *origin)
{
    struct retention_scan *scan = context;
    const struct owner *owner = owner_of_key(scan, key);
    if (owner && !owner->alive && !owner->ancestor)
        return drop(scan, KEY_ORIGIN(owner->id)) ?: drop(scan, KEY_OUTSIDE(owner->id));
    const struct owner *history = owner ? find_owner(scan, history_id(owner->id)) : NULL;
    uint64_t holder = owner && owner->alive ? id_number((history ?: owner)->id) : HELD_BY_SEVERAL;
    AUTO_ARRAY struct ids needed = {0};
    TRY(origin_record_list_snapshots(scan->store, origin, owner ? owner->fresh_since : 0, &needed));
    ARRAY_EACH (id, &needed)
        TRY(hold(scan, *id, holder));
    return 0;
}

/* An old step that names a snapshot which stays is kept for the log, unless it could be undone. */
static int review_step(struct retention_scan *scan, const struct owner *owner,
                       const struct journal_step *step)
{
    struct id previous = owner->is_history && !step->undoable ? (struct id){""} : step->previous;
    if (owner->alive && (step->recent || step->kept))
        return hold(scan, step->snapshot, id_number(owner->id))
                   ?: hold(scan, previous, id_number(owner->id));
    if (owner->alive && is_held(scan, step->snapshot) && !step->undoable)
        return 0;
    struct buf *batch;
    TRY(next_batch(scan, &batch));
    TRY(catalog_delete(batch, KEY_STEP(owner->id, step->number)));
    return step->run ? catalog_delete(batch, KEY_RUN(step->run)) : 0;
}

static int review_journal(struct retention_scan *scan, const struct owner *owner)
{
    AUTO_ARRAY struct journal_steps steps = {0};
    struct buf *batch;
    struct journal journal = {owner->id, owner->steps};
    struct journal_limits limits = {owner->keep, owner->alive ? owner->fresh_since : INT64_MAX};
    struct thinning thinning = {owner->keep_for, scan->policy->older_than < 0 ? 0 : scan->now};
    TRY(owner->is_history && owner->alive ? thinning_list(scan->daemon, journal, thinning, &steps)
                                          : journal_list(scan->daemon, journal, limits, &steps));
    TRY(next_batch(scan, &batch));
    if (owner->alive)
        TRY(journal_put_gaps(scan->store, journal, &steps, batch));
    ARRAY_EACH (step, &steps)
        TRY(review_step(scan, owner, step));
    return 0;
}

/* While its workspace lives, an expired snapshot leaves a record, so that its refs can say so. */
static int review_candidate(struct retention_scan *scan, const struct candidate *candidate)
{
    struct owner *owner = find_owner(scan, candidate->workspace);
    if (is_held(scan, candidate->id)) {
        if (owner)
            owner->mentioned = true;
        return 0;
    }
    scan->out->expired += !candidate->removed;
    if ((!owner || !owner->alive) && !ancestry_find(&scan->ancestry, candidate->id)) {
        TRY(drop(scan, KEY_SNAPSHOT(candidate->id.text)));
        TRY(candidate->foreign ? drop(scan, KEY_LEFT_OUT(candidate->id)) : 0);
        return candidate->partial ? drop(scan, KEY_SCOPE(candidate->id)) : 0;
    }
    if (candidate->removed)
        return 0;
    struct snapshot snapshot;
    struct buf *batch;
    TRY(snapshot_load(scan->store, candidate->id, &snapshot));
    TRY(next_batch(scan, &batch));
    snapshot.removed = snapshot.expired = true;
    return snapshot_put(batch, &snapshot);
}

/* The changes come in an order that leaves no key naming one that is gone, wherever they stop. */
int retention_plan(struct daemon *daemon, const struct retention_policy *policy,
                   struct retention *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    struct store *store = daemon->store;
    AUTO(scan_release)
    struct retention_scan scan = {
        .daemon = daemon, .store = store, .policy = policy, .out = out, .now = clock_wall()};
    TRY(snapshots_each(store, list_candidate, &scan));
    TRY(catalog_scan(store, KEY_ALL_WORKSPACES, &workspace_record_schema, list_owner, &scan));
    mark_ancestors(&scan);
    mark_histories(&scan);
    TRY(labels_each(store, review_label, &scan));
    TRY(catalog_scan(store, KEY_ALL_TAKEN, &taken_record_schema, review_taken, &scan));
    TRY(review_running(&scan));
    ARRAY_EACH (owner, &scan.owners)
        TRY(review_journal(&scan, owner));
    TRY(catalog_scan(store, KEY_ALL_ORIGINS, &origin_record_schema, review_origin, &scan));
    TRY(retention_hold_bases(store, policy->older_than < 0 ? 0 : scan.now - policy->older_than,
                             &out->held_by, &scan.ancestry));
    ARRAY_EACH (candidate, &scan.candidates)
        TRY(review_candidate(&scan, candidate));
    ARRAY_EACH (owner, &scan.owners)
        if (!owner->alive && !owner->ancestor && !owner->mentioned)
            TRY(drop(&scan, KEY_GAPS(owner->id)) ?: drop(&scan, KEY_SERVICES(owner->id)) ?: drop(&scan, KEY_WORKSPACE(owner->id)));
    return 0;
}

int retention_apply(struct daemon *daemon, const struct retention *retention)
{
    ASSERT(holds_exclusively(&daemon->removal_lock));
    ARRAY_EACH (batch, &retention->batches)
        TRY(store_apply(daemon->store, batch));
    return 0;
}
