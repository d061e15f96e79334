#include "snapd/landing/inherited.h"

#include "snapd/catalog/ancestry.h"
#include "snapd/landing/base.h"

/* Returns 1 if the merge had no conflict, and otherwise leaves `state` as it is. */
static int merge_cleanly(struct drafts *drafts, struct three_way *three_way,
                         struct tree_state *state)
{
    struct tree_state merged = *state;
    three_way->merge.labels = (struct merge_labels){"origin", "inherited"};
    TRY(drafts_graft(drafts, three_way_grafting(three_way), &merged));
    if (merge_conflict_count(&three_way->merge) || !three_way->merge.offered)
        return 0;
    *state = merged;
    return 1;
}

static const struct strings *named_paths(const struct ancestry *ancestry, struct id merge)
{
    const struct ancestor *node = ancestry_find(ancestry, merge);
    return node && node->scope.paths.count ? &node->scope.paths : NULL;
}

/* Returns 1 if it added to `goal` work that `later` shares with the fork point `start`. */
static int add_shared(const struct origin *origin, struct drafts *drafts, struct id start,
                      const struct apply_record *reverted, const struct apply_record *later,
                      struct tree_state *goal)
{
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    AUTO_ARRAY struct ids shared = {0};
    struct id tips[] = {start, later->source, later->merge};
    struct snapshot work;
    TRY(ancestry_load(drafts->daemon->store, &(struct ids){tips, COUNT_OF(tips), 0}, &ancestry));
    TRY(ancestry_bases(&ancestry, &(struct ids){&tips[0], 1, 0}, &(struct ids){&tips[1], 1, 0},
                       whole_merges, &shared, &(struct id){""}));
    if (!shared.count)
        return 0;
    TRY(snapshot_load(drafts->daemon->store, shared.items[0], &work));
    const struct strings *paths =
        named_paths(&ancestry, reverted->merge) ?: named_paths(&ancestry, later->merge);
    AUTO_THREE_WAY struct three_way three_way = {.theirs = work.state,
                                                 .outer = &origin->outer,
                                                 .paths = paths ? strings_array(paths) : NULL,
                                                 .barred = strings_array(&origin->barred),
                                                 .excludes =
                                                     strings_array(&origin->record.excludes)};
    int r = base_find(drafts, reverted->before, work.id, &three_way);
    return r == -ENOENT ? 0 : r ?: merge_cleanly(drafts, &three_way, goal);
}

/* `back` is the merge that takes the work out again, here from the later apply's scan. */
static int plan_handover(struct drafts *drafts, const struct apply_record *reverted,
                         const struct apply_record *later, struct three_way *back,
                         struct handovers *out)
{
    struct handover handover = {.planned = later->planned};
    TRY(snapshot_load(drafts->daemon->store, later->before, &handover.before));
    if (!TRY(merge_cleanly(drafts, back, &handover.before.state)))
        return 0;
    handover.before.id = id_random();
    handover.before.parents[0] = later->before;
    handover.before.parents[1] = (struct id){""};
    handover.before.partial = false;
    handover.before.cancels = reverted->merge;
    return ARRAY_PUSH(out, handover);
}

int inherited_keep(const struct origin *origin, struct drafts *drafts,
                   const struct apply_record *reverted, struct tree_state *goal,
                   struct handovers *out)
{
    AUTO_RECORD struct workspace_record fork = {0};
    if (!TRY(was_found(record_load(drafts->daemon->store, reverted->workspace, &fork))))
        return 0;
    bool is_later = false;
    ARRAY_EACH (apply, &origin->record.applies) {
        AUTO_THREE_WAY struct three_way back = {.theirs = *goal};
        int added = is_later ? add_shared(origin, drafts, fork.base, reverted, apply, goal) : 0;
        back.base = *goal;
        TRY(added > 0 ? plan_handover(drafts, reverted, apply, &back, out) : added);
        is_later |= id_equal(apply->planned, reverted->planned);
    }
    return 0;
}

int inherited_hand_over(struct origin *origin, const struct handovers *handovers, struct buf *batch)
{
    ARRAY_EACH (handover, handovers) {
        TRY(snapshot_put(batch, &handover->before));
        ARRAY_EACH (apply, &origin->record.applies)
            if (id_equal(apply->planned, handover->planned))
                apply->before = handover->before.id;
    }
    return 0;
}
