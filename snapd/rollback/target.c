/*
 * The new snapshot has the target's files, and follows the last one that was applied. Merges and
 * updates that it leaves behind are cancelled, one snapshot for each, since their loss is no change
 * to carry. If the target is not on the way to that snapshot, it is merged in.
 */
#include "snapd/rollback/target.h"

#include "fs/base/clock.h"
#include "fs/base/map.h"
#include "snapd/catalog/ancestry.h"
#include "snapd/catalog/origin_record.h"

enum {
    BEFORE_TARGET = 1,
    TARGET
};

struct reversal {
    struct store *store;
    struct map applied;  /* the ids of the snapshots that the workspace has applied */
    struct map retained; /* the ids of the target and its first parents */
    struct id last;      /* the latest of the former that is left behind */
    struct ids merges;   /* those before it that are left behind too */
    bool is_on_the_way;  /* the target is among the first parents of that snapshot */
};

static void reversal_release(struct reversal *reversal)
{
    map_free(&reversal->applied);
    map_free(&reversal->retained);
    ARRAY_FREE(&reversal->merges);
}

static int list_applied(struct reversal *reversal, const struct workspace_record *record)
{
    AUTO_ORIGIN_RECORD struct origin_record origin = {0};
    if (!TRY(was_found(origin_record_load(reversal->store, record->root, &origin))))
        return 0;
    ARRAY_EACH (applied, &origin.applies)
        if (id_equal(applied->workspace, record->id))
            TRY(map_set(&reversal->applied, id_number(applied->source), 1));
    return 0;
}

/* Returns 1 at an applied snapshot. Mostly the target comes first, after a few steps. */
static int stop_at_applied(void *context, const struct snapshot *snapshot)
{
    const struct reversal *reversal = context;
    if (map_get(&reversal->retained, id_number(snapshot->id)))
        return -ECANCELED;
    return map_get(&reversal->applied, id_number(snapshot->id)) != 0;
}

static int retain(void *reversal, const struct snapshot *snapshot)
{
    return map_set(&((struct reversal *)reversal)->retained, id_number(snapshot->id),
                   BEFORE_TARGET);
}

/* Returns 1 where the two lines meet. */
static int note_left_behind(void *context, const struct snapshot *snapshot)
{
    struct reversal *reversal = context;
    if (map_get(&reversal->retained, id_number(snapshot->id))) {
        reversal->is_on_the_way = map_get(&reversal->retained, id_number(snapshot->id)) == TARGET;
        return 1;
    }
    if (!id_is_set(reversal->last) && map_get(&reversal->applied, id_number(snapshot->id)))
        reversal->last = snapshot->id;
    return id_is_set(reversal->last) && id_is_set(snapshot->parents[1])
               ? ARRAY_PUSH(&reversal->merges, snapshot->id)
               : 0;
}

/* Returns 1 if applied work is left behind. */
static int find_left_behind(struct reversal *reversal, struct id current, struct id target)
{
    struct store *store = reversal->store;
    TRY(map_set(&reversal->retained, id_number(target), TARGET));
    int r = ancestry_each_first_parent(store, current, stop_at_applied, reversal);
    if (r <= 0)
        return r == -ECANCELED ? 0 : r;
    TRY(ancestry_each_first_parent(store, target, retain, reversal));
    TRY(map_set(&reversal->retained, id_number(target), TARGET));
    r = ancestry_each_first_parent(store, current, note_left_behind, reversal);
    return r <= 0 ? r : id_is_set(reversal->last);
}

static int add_snapshots(const struct reversal *reversal, struct step *step,
                         const struct snapshot *target)
{
    AUTO_BUF struct buf batch = {0};
    struct snapshot next = {.state = target->state,
                            .synced = target->synced,
                            .workspace = step->record.id,
                            .time = clock_wall(),
                            .kind = step->entry.kind};
    step->record.current = reversal->last;
    size_t count = reversal->merges.count;
    for (size_t i = 0; i < max_u64(count, 1); i++) {
        next.id = id_random();
        next.parents[0] = step->record.current;
        if (count)
            next.cancels = reversal->merges.items[i];
        if (i + 1 >= count && !reversal->is_on_the_way)
            next.parents[1] = target->id;
        TRY(snapshot_put(&batch, &next));
        step->record.current = next.id;
    }
    return store_apply(step->store, &batch);
}

int rollback_target(struct step *step, const struct snapshot *target)
{
    AUTO(reversal_release) struct reversal reversal = {.store = step->store};
    struct id current = step->record.current;
    step->record.current = target->id;
    TRY(list_applied(&reversal, &step->record));
    int withdraws = reversal.applied.count ? find_left_behind(&reversal, current, target->id) : 0;
    return withdraws > 0 ? add_snapshots(&reversal, step, target) : withdraws;
}
