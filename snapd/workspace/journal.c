/*
 * Steps expire by weight, so that runs which only read cannot push out the one that deleted a
 * directory, and yet do not pile up. That leaves gaps between steps that stay. One number for each
 * workspace tells the harmless gaps from the others: from that step on, whatever is missing had
 * changed nothing. Without the number, no gap is harmless.
 */
#include "snapd/workspace/journal.h"

#include "fs/merge/diff.h"
#include "snapd/workspace/refs.h"

static int load_first_harmless(struct store *store, struct id workspace, json_int_t *out)
{
    *out = INT64_MAX;
    return ok_if_missing(catalog_get_number(store, KEY_GAPS(workspace), out));
}

int journal_step_at(struct store *store, struct id workspace, json_int_t *number,
                    struct journal_entry *out)
{
    int r = journal_entry_load(store, workspace, *number, out);
    if (r != -ENOENT)
        return r;
    json_int_t first_harmless;
    TRY(load_first_harmless(store, workspace, &first_harmless));
    while (r == -ENOENT && *number >= first_harmless && *number > 1)
        r = journal_entry_load(store, workspace, --*number, out);
    return r;
}

static int add_step(void *steps, json_int_t number, const struct journal_entry *entry)
{
    struct journal_step step = {.number = number,
                                .time = entry->time,
                                .run = entry->run,
                                .previous = entry->previous,
                                .snapshot = entry->snapshot,
                                .kind = entry->kind,
                                .weight = CHANGED_PROJECT,
                                .undoable = kind_is_undoable(entry->kind),
                                .kept = entry->kept,
                                .heavy = entry->unsaved || entry->undoes};
    return ARRAY_PUSH((struct journal_steps *)steps, step);
}

/*
 * Changed timestamps do not count, and nor does what the origin's history has too. A step whose
 * snapshots cannot be read gets the full weight.
 */
static enum step_weight weigh(struct daemon *daemon, const struct journal_step *step)
{
    if (step->heavy)
        return CHANGED_PROJECT;
    if (id_equal(step->previous, step->snapshot) || step->kind == KIND_SYNC)
        return CHANGED_NOTHING;
    AUTO_TREE struct tree before = {0}, after = {0};
    if (!id_is_set(step->previous) || snapshot_open(daemon, step->previous, &before) < 0 ||
        snapshot_open(daemon, step->snapshot, &after) < 0 ||
        diff_trees(&before, &after, (struct tree_path){AREA_PROJECT, ""}, DIFF_LINKS_TOO,
                   diff_stop_at_first, NULL))
        return CHANGED_PROJECT;
    return diff_all_areas(&before, &after, DIFF_LINKS_TOO, diff_stop_at_first, NULL)
               ? CHANGED_OTHER_AREAS
               : CHANGED_NOTHING;
}

/* Weighing reads trees, so it is left out where it decides nothing. */
int journal_list(struct daemon *daemon, struct journal journal, struct journal_limits limits,
                 struct journal_steps *out)
{
    TRY(journal_entries_each(daemon->store, journal, add_step, out));
    size_t count = out->count;
    bool crowded = limits.count && (json_int_t)count > limits.count;
    json_int_t as_heavy[STEP_WEIGHTS] = {0};
    for (size_t i = count; i-- > 0;) {
        struct journal_step *step = &out->items[i];
        step->recent =
            step->time > limits.since && (!crowded || as_heavy[CHANGED_PROJECT] < limits.count);
        if (!step->recent || !crowded)
            continue;
        step->weight = weigh(daemon, step);
        step->recent = as_heavy[step->weight] < limits.count;
        for (size_t weight = 0; weight <= step->weight; weight++)
            as_heavy[weight]++;
    }
    return 0;
}

/* `known` is the number that the earlier expiries have left. */
static json_int_t find_first_harmless(const struct journal_steps *steps, json_int_t last,
                                      json_int_t known)
{
    json_int_t first = 1, expected = 1;
    ARRAY_EACH (step, steps) {
        if (step->number > expected && expected < known)
            first = step->number < known ? step->number : known;
        if (!step->recent && step->weight != CHANGED_NOTHING)
            first = step->number + 1;
        expected = step->number + 1;
    }
    return expected <= last && expected < known ? last + 1 : first;
}

int journal_put_gaps(struct store *store, struct journal journal, const struct journal_steps *steps,
                     struct buf *batch)
{
    bool expiring = false;
    ARRAY_EACH (step, steps)
        expiring |= !step->recent;
    if (!expiring)
        return 0;
    json_int_t known;
    TRY(load_first_harmless(store, journal.workspace, &known));
    json_int_t first = find_first_harmless(steps, journal.last, known);
    return first == known ? 0 : catalog_put_number(batch, KEY_GAPS(journal.workspace), first);
}
