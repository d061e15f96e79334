/*
 * A snapshot stays while something holds it: a workspace that began as it or is at it, a label that
 * a workspace can see, the user's having taken or pushed it, a live run, or a step that starts or
 * ends at it and is recent or `kept`. Age is thus counted from a snapshot's last use, so what a
 * restore has just replaced stays however old it is. An origin holds its last scan and its last
 * apply. And what is held holds in turn whatever a merge with it could start from, and the records
 * that lead there. A workspace that was removed goes on holding all this while the policy spares
 * it.
 *
 * Work goes on meanwhile, but only adds new snapshots and new holds on a workspace's current one.
 * So the candidates are listed first, then the workspaces, then the other holds: one that is
 * missed in one place is found in a later one.
 */
#include "snapd/gc/retention.h"

#include "fs/base/clock.h"
#include "snapd/catalog/origin_record.h"
#include "snapd/core/options.h"
#include "snapd/gc/retention_bases.h"
#include "snapd/workspace/journal.h"

#define BATCH_TARGET (64 * KIB) /* fits the reserve of a full disk */

struct candidate {
    struct id id, workspace;
    bool removed, partial, foreign;
};

struct owner {
    struct id id, parent;
    bool alive;     /* not removed, or still to be had back */
    bool ancestor;  /* of one that is alive, which can see its labels */
    bool mentioned; /* by a snapshot that stays */
    int64_t fresh_since;
    json_int_t steps, keep; /* the number of its last step, and how many of them stay */
};

struct survey {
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

static void survey_release(struct survey *survey)
{
    ARRAY_FREE(&survey->candidates);
    ARRAY_FREE(&survey->owners);
    map_free(&survey->owner_index);
    ancestry_release(&survey->ancestry);
}

void retention_release(struct retention *retention)
{
    ARRAY_EACH (batch, &retention->batches)
        buf_free(batch);
    ARRAY_FREE(&retention->batches);
    map_free(&retention->holders);
}

/* Gives a batch with room for a few changes that belong together. */
static int next_batch(struct survey *survey, struct buf **out)
{
    struct bufs *batches = &survey->out->batches;
    const struct buf *last = ARRAY_LAST(batches);
    if (!last || last->length > BATCH_TARGET)
        TRY(ARRAY_PUSH(batches, (struct buf){0}));
    *out = ARRAY_LAST(batches);
    return 0;
}

static int drop(struct survey *survey, struct catalog_key key)
{
    struct buf *batch;
    TRY(next_batch(survey, &batch));
    return catalog_delete(batch, key);
}

static struct owner *find_owner(const struct survey *survey, struct id id)
{
    uint64_t index = map_get(&survey->owner_index, id_number(id));
    return index ? &survey->owners.items[index - 1] : NULL;
}

static bool is_held(const struct survey *survey, struct id snapshot)
{
    return map_get(&survey->out->holders, id_number(snapshot));
}

static int hold(struct survey *survey, struct id snapshot, uint64_t holder)
{
    struct map *holders = &survey->out->holders;
    uint64_t other = map_get(holders, id_number(snapshot));
    return id_is_set(snapshot) ? map_set(holders, id_number(snapshot),
                                         other && other != holder ? HELD_BY_SEVERAL : holder)
                               : 0;
}

static int list_candidate(void *context, const struct snapshot *snapshot)
{
    struct survey *survey = context;
    return ARRAY_PUSH(&survey->candidates,
                      (struct candidate){snapshot->id, snapshot->workspace, snapshot->removed,
                                         snapshot->partial, snapshot_is_foreign(snapshot)});
}

static bool is_spared(const struct survey *survey, const struct workspace_record *removed,
                      int64_t keep_for)
{
    const struct retention_policy *policy = survey->policy;
    return policy->spares_removed && survey->now - removed->removed <
                                         (removed->throwaway ? policy->throwaway_grace : keep_for);
}

static int list_owner(void *context, const char *key, json_t *json)
{
    struct survey *survey = context;
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_from_json(id_parse(key), json, &record));
    int64_t older_than = survey->policy->older_than,
            keep_for = options_keep_for(config_options(record.config)) ?: INT64_MAX;
    struct owner owner = {
        .id = record.id,
        .parent = record.parent,
        .alive = !record.removed || is_spared(survey, &record, keep_for),
        .fresh_since = survey->now - (older_than < 0 ? keep_for : older_than),
        .steps = record.steps,
        .keep = options_keep(config_options(record.config)),
    };
    TRY(ARRAY_PUSH(&survey->owners, owner));
    TRY(map_set(&survey->owner_index, id_number(owner.id), survey->owners.count));
    return owner.alive ? hold(survey, record.base, id_number(owner.id))
                             ?: hold(survey, record.current, id_number(owner.id))
                       : 0;
}

static void mark_ancestors(const struct survey *survey)
{
    ARRAY_EACH (owner, &survey->owners)
        for (struct owner *above = owner;
             owner->alive && (above = find_owner(survey, above->parent)) && !above->ancestor;)
            above->ancestor = true;
}

/* The keys of labels and of snapshots taken by hand start with their workspace. */
static const struct owner *owner_of_key(const struct survey *survey, const char *key)
{
    return find_owner(survey, id_parse(phrase("%.*s", ID_LENGTH, key).text));
}

/* A workspace that is not listed is newer than this survey. */
static int review_label(void *context, const char *key, json_t *target)
{
    struct survey *survey = context;
    const struct owner *owner = owner_of_key(survey, key);
    if (owner && !owner->alive && !owner->ancestor)
        return drop(survey, catalog_key("%s%s", KEY_ALL_LABELS.text, key));
    return hold(survey, id_parse(json_string_value(target)),
                !owner || owner->ancestor ? HELD_BY_SEVERAL : id_number(owner->id));
}

static int review_taken(void *context, const char *key, json_t *taken)
{
    struct survey *survey = context;
    const struct owner *owner = owner_of_key(survey, key);
    if (owner && (!owner->alive || (survey->policy->older_than >= 0 &&
                                    json_number(taken, "time") <= owner->fresh_since)))
        return drop(survey, catalog_key("%s%s", KEY_ALL_TAKEN.text, key));
    return hold(survey, id_parse(json_text(taken, "snapshot")),
                owner ? id_number(owner->id) : HELD_BY_SEVERAL);
}

static int review_running(void *context, const char *key, json_t *number)
{
    (void)key;
    struct survey *survey = context;
    AUTO_JSON json_t *run = NULL;
    int r = catalog_get(survey->store, KEY_RUN(json_integer_value(number)), &run);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    return hold(survey, id_parse(json_text(run, "before")),
                id_number(id_parse(json_text(run, "workspace"))));
}

static int review_origin(void *context, const char *key, void *origin)
{
    struct survey *survey = context;
    const struct owner *owner = owner_of_key(survey, key);
    if (owner && !owner->alive && !owner->ancestor)
        return drop(survey, KEY_ORIGIN(owner->id));
    uint64_t holder = owner && owner->alive ? id_number(owner->id) : HELD_BY_SEVERAL;
    AUTO_ARRAY struct ids needed = {0};
    TRY(origin_record_list_snapshots(survey->store, origin, owner ? owner->fresh_since : 0,
                                     &needed));
    ARRAY_EACH (id, &needed)
        TRY(hold(survey, *id, holder));
    return 0;
}

/* An old step that names a snapshot which stays is kept for the log, unless it could be undone. */
static int review_step(struct survey *survey, const struct owner *owner,
                       const struct journal_step *step)
{
    if (owner->alive && (step->recent || step->kept))
        return hold(survey, step->snapshot, id_number(owner->id))
                   ?: hold(survey, step->previous, id_number(owner->id));
    if (owner->alive && is_held(survey, step->snapshot) && !step->undoable)
        return 0;
    struct buf *batch;
    TRY(next_batch(survey, &batch));
    TRY(catalog_delete(batch, KEY_STEP(owner->id, step->number)));
    return step->run ? catalog_delete(batch, KEY_RUN(step->run)) : 0;
}

static int review_journal(struct survey *survey, const struct owner *owner)
{
    AUTO_ARRAY struct journal_steps steps = {0};
    struct buf *batch;
    struct journal_limits limits = {owner->keep, owner->alive ? owner->fresh_since : INT64_MAX};
    TRY(journal_list(survey->daemon, owner->id, limits, &steps));
    TRY(next_batch(survey, &batch));
    if (owner->alive)
        TRY(journal_put_gaps(survey->store, owner->id, owner->steps, &steps, batch));
    ARRAY_EACH (step, &steps)
        TRY(review_step(survey, owner, step));
    return 0;
}

/* While its workspace lives, an expired snapshot leaves a record, so that its refs can say so. */
static int review_candidate(struct survey *survey, const struct candidate *candidate)
{
    struct owner *owner = find_owner(survey, candidate->workspace);
    if (is_held(survey, candidate->id)) {
        if (owner)
            owner->mentioned = true;
        return 0;
    }
    survey->out->expired += !candidate->removed;
    if ((!owner || !owner->alive) && !ancestry_find(&survey->ancestry, candidate->id)) {
        TRY(drop(survey, KEY_SNAPSHOT(candidate->id.text)));
        TRY(candidate->foreign ? drop(survey, KEY_LEFT_OUT(candidate->id)) : 0);
        return candidate->partial ? drop(survey, KEY_SCOPE(candidate->id)) : 0;
    }
    if (candidate->removed)
        return 0;
    struct snapshot snapshot;
    struct buf *batch;
    TRY(snapshot_load(survey->store, candidate->id, &snapshot));
    TRY(next_batch(survey, &batch));
    snapshot.removed = snapshot.expired = true;
    return snapshot_put(batch, &snapshot);
}

/* The changes come in an order that leaves no key naming one that is gone, wherever they stop. */
int retention_plan(struct daemon *daemon, const struct retention_policy *policy,
                   struct retention *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    struct store *store = daemon->store;
    AUTO(survey_release)
    struct survey survey = {
        .daemon = daemon, .store = store, .policy = policy, .out = out, .now = clock_wall()};
    TRY(snapshots_each(store, list_candidate, &survey));
    TRY(catalog_each(store, KEY_ALL_WORKSPACES, list_owner, &survey));
    mark_ancestors(&survey);
    TRY(catalog_each(store, KEY_ALL_LABELS, review_label, &survey));
    TRY(catalog_each(store, KEY_ALL_TAKEN, review_taken, &survey));
    TRY(catalog_each(store, KEY_ALL_RUNNING, review_running, &survey));
    ARRAY_EACH (owner, &survey.owners)
        TRY(review_journal(&survey, owner));
    TRY(catalog_scan(store, KEY_ALL_ORIGINS, &origin_record_schema, review_origin, &survey));
    TRY(retention_hold_bases(store, policy->older_than < 0 ? 0 : survey.now - policy->older_than,
                             &out->holders, &survey.ancestry));
    ARRAY_EACH (candidate, &survey.candidates)
        TRY(review_candidate(&survey, candidate));
    ARRAY_EACH (owner, &survey.owners)
        if (!owner->alive && !owner->ancestor && !owner->mentioned)
            TRY(drop(&survey, KEY_GAPS(owner->id)) ?: drop(&survey, KEY_WORKSPACE(owner->id)));
    return 0;
}

int retention_apply(struct daemon *daemon, const struct retention *retention)
{
    ASSERT(holds_exclusively(&daemon->removal_lock));
    ARRAY_EACH (batch, &retention->batches)
        TRY(store_apply(daemon->store, batch));
    return 0;
}
