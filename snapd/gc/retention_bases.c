#include "snapd/gc/retention_bases.h"

#include "snapd/gc/retention.h"

#include <inttypes.h>

struct survey {
    json_int_t pulled_since;
    struct map *holders;
    struct ancestry *ancestry; /* of all that is held */
};

static bool is_held(const struct survey *survey, struct id snapshot)
{
    return map_get(survey->holders, id_number(snapshot));
}

static int list_held(const struct survey *survey, struct ids *ids)
{
    const struct map *holders = survey->holders;
    for (size_t i = 0; i < holders->capacity; i++) {
        struct id id = id_parse(phrase("%016" PRIx64, holders->slots[i].key).text);
        if (holders->slots[i].key)
            TRY(ARRAY_PUSH(ids, id));
    }
    return 0;
}

static int hold_as_base(struct survey *survey, struct id snapshot)
{
    return !id_is_set(snapshot) || is_held(survey, snapshot)
               ? 0
               : map_set(survey->holders, id_number(snapshot), HELD_BY_SEVERAL);
}

/* A base shared between a merge and what cancels it is used with that merge taken back. */
static int hold_cancelled_merge(struct survey *survey, const struct ancestor *canceller)
{
    const struct ancestor *merge = ancestry_find(survey->ancestry, canceller->cancels);
    bool needed = false;
    for (const struct ancestor *node = canceller; merge && node && node != merge;) {
        needed |= node->parents[1] && is_held(survey, node->parent_ids[1]);
        node = node->parents[0];
        needed |= node && node->children > 1 && is_held(survey, node->id);
    }
    if (!needed || !merge->parents[1])
        return 0;
    return hold_as_base(survey, merge->id) ?: hold_as_base(survey, merge->parent_ids[0]);
}

static bool is_latest_pull(const struct survey *survey, const struct ancestor *node)
{
    return node && node->pulled > survey->pulled_since && !node->marks;
}

/*
 * The store that a pull came from may send more, which is merged from it. A later pull that
 * continues it takes its place. A pulled run ends in a child of its pull. Work may also come back
 * from any push.
 */
static int hold_pulls(struct survey *survey)
{
    ARRAY_EACH (node, &survey->ancestry->nodes)
        node->marks = 0;
    ARRAY_EACH (at, &survey->ancestry->order)
        if ((*at)->parents[0] && ((*at)->pulled || (*at)->marks))
            (*at)->parents[0]->marks = 1;
    ARRAY_EACH (node, &survey->ancestry->nodes) {
        const struct ancestor *merged = node->parents[1];
        if (is_latest_pull(survey, node) || (node->pushed > survey->pulled_since && !node->removed))
            TRY(hold_as_base(survey, node->id));
        if (merged && is_latest_pull(survey, merged->parents[0]))
            TRY(hold_as_base(survey, merged->id));
    }
    return 0;
}

int retention_hold_bases(struct store *store, json_int_t pulled_since, struct map *holders,
                         struct ancestry *out)
{
    struct survey *survey = &(struct survey){pulled_since, holders, out};
    AUTO_ARRAY struct ids tips = {0}, bases = {0};
    TRY(list_held(survey, &tips));
    TRY(ancestry_load(store, &tips, survey->ancestry));
    TRY(hold_pulls(survey));
    tips.count = 0;
    TRY(list_held(survey, &tips));
    TRY(ancestry_possible_bases(survey->ancestry, &tips, &bases));
    ARRAY_EACH (tip, &tips) {
        const struct ancestor *node = ancestry_find(survey->ancestry, *tip);
        if (node)
            TRY(ARRAY_PUSH(&bases, node->synced));
    }
    ARRAY_EACH (base, &bases)
        TRY(hold_as_base(survey, *base));
    ARRAY_EACH (node, &survey->ancestry->nodes)
        TRY(hold_cancelled_merge(survey, node));
    return 0;
}
