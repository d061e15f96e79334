#include "snapd/gc/retention_bases.h"

#include "snapd/gc/retention.h"

struct base_scan {
    json_int_t pulled_since;
    struct map *held_by;
    struct ancestry *ancestry; /* of all that is held */
};

static bool is_held(const struct base_scan *scan, struct id snapshot)
{
    return map_get(scan->held_by, id_number(snapshot));
}

static int list_held(const struct base_scan *scan, struct ids *ids)
{
    const struct map *held_by = scan->held_by;
    for (size_t i = 0; i < held_by->capacity; i++)
        if (held_by->slots[i].key)
            TRY(ARRAY_PUSH(ids, id_of_number(held_by->slots[i].key)));
    return 0;
}

static int hold_as_base(struct base_scan *scan, struct id snapshot)
{
    return !id_is_set(snapshot) || is_held(scan, snapshot)
               ? 0
               : map_set(scan->held_by, id_number(snapshot), HELD_BY_SEVERAL);
}

/* A base shared between a merge and what cancels it is used with that merge taken back. */
static int hold_cancelled_merge(struct base_scan *scan, const struct ancestor *canceller)
{
    const struct ancestor *merge = ancestry_find(scan->ancestry, canceller->cancels);
    bool needed = false;
    for (const struct ancestor *node = canceller; merge && node && node != merge;) {
        needed |= node->parents[1] && is_held(scan, node->parent_ids[1]);
        node = node->parents[0];
        needed |= node && node->children > 1 && is_held(scan, node->id);
    }
    if (!needed || !merge->parents[1])
        return 0;
    return hold_as_base(scan, merge->id) ?: hold_as_base(scan, merge->parent_ids[0]);
}

static bool is_latest_pull(const struct base_scan *scan, const struct ancestor *node)
{
    return node && node->pulled > scan->pulled_since && !node->marks;
}

/*
 * The store that a pull came from may send more, which is merged from it. A later pull that
 * continues it takes its place. A pulled run ends in a child of its pull. Work may also come back
 * from any push.
 */
static int hold_pulls(struct base_scan *scan)
{
    ARRAY_EACH (node, &scan->ancestry->nodes)
        node->marks = 0;
    ARRAY_EACH (at, &scan->ancestry->order)
        if ((*at)->parents[0] && ((*at)->pulled || (*at)->marks))
            (*at)->parents[0]->marks = 1;
    ARRAY_EACH (node, &scan->ancestry->nodes) {
        const struct ancestor *merged = node->parents[1];
        if (is_latest_pull(scan, node) || (node->pushed > scan->pulled_since && !node->removed))
            TRY(hold_as_base(scan, node->id));
        if (merged && is_latest_pull(scan, merged->parents[0]))
            TRY(hold_as_base(scan, merged->id));
    }
    return 0;
}

int retention_hold_bases(struct store *store, json_int_t pulled_since, struct map *held_by,
                         struct ancestry *out)
{
    struct base_scan *scan = &(struct base_scan){pulled_since, held_by, out};
    AUTO_ARRAY struct ids tips = {0}, bases = {0};
    TRY(list_held(scan, &tips));
    TRY(ancestry_load(store, &tips, scan->ancestry));
    TRY(hold_pulls(scan));
    tips.count = 0;
    TRY(list_held(scan, &tips));
    TRY(ancestry_possible_bases(scan->ancestry, &tips, &bases));
    ARRAY_EACH (tip, &tips) {
        const struct ancestor *node = ancestry_find(scan->ancestry, *tip);
        if (node)
            TRY(ARRAY_PUSH(&bases, node->synced));
    }
    ARRAY_EACH (base, &bases)
        TRY(hold_as_base(scan, *base));
    ARRAY_EACH (node, &scan->ancestry->nodes)
        TRY(hold_cancelled_merge(scan, node));
    return 0;
}
