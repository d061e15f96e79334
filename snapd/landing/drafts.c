#include "snapd/landing/drafts.h"

void drafts_release(struct drafts *drafts)
{
    ARRAY_EACH (volume, &drafts->volumes)
        volume_close(*volume);
    ARRAY_FREE(&drafts->volumes);
}

int drafts_open(struct drafts *drafts, const struct tree_state *state, struct volume **out)
{
    TRY(ARRAY_RESERVE(&drafts->volumes, 1));
    TRY(volume_open(drafts->daemon->engine, NULL, out));
    LOCKED_TREE(tree, *out);
    tree_reset(tree, state);
    return ARRAY_PUSH(&drafts->volumes, *out);
}

int drafts_hold(struct drafts *drafts, const struct tree_state *state)
{
    return drafts_open(drafts, state, &(struct volume *){NULL});
}

int grafting_edit(void *context, struct tree *tree, const struct tree_state *before)
{
    const struct grafting *grafting = context;
    STORED_TREE(old, tree->pool, before);
    STORED_TREE(source, tree->pool, grafting->source ?: before);
    AUTO_GRAFT struct graft graft = {.tree = tree, .source = &source, .is_in_edit = true};
    TRY(grafting->work(grafting->context, &graft, &old));
    return graft_finish(&graft);
}

int drafts_graft(struct drafts *drafts, struct grafting grafting, struct tree_state *state)
{
    struct volume *volume;
    TRY(drafts_open(drafts, state, &volume));
    return volume_edit(volume, grafting_edit, &grafting, state);
}

void three_way_release(struct three_way *three_way)
{
    merge_release(&three_way->merge);
}

struct selection three_way_selection(const struct three_way *three_way, const struct tree *base,
                                     const struct tree *ours, const struct tree *theirs)
{
    return (struct selection){.ignore = {.rules = three_way->outer ? theirs : NULL,
                                         .former = base,
                                         .sides = {ours, theirs},
                                         .outer = three_way->outer},
                              .paths = three_way->paths,
                              .barred = three_way->barred,
                              .excludes = three_way->excludes};
}

static int merge_into(void *context, struct graft *graft, const struct tree *ours)
{
    struct three_way *three_way = context;
    struct merge *merge = &three_way->merge;
    STORED_TREE(base, ours->pool, &three_way->base);
    AUTO_SELECTION struct selection selection =
        three_way_selection(three_way, &base, ours, graft->source);
    struct merge_sides sides = {&base, ours, &selection, three_way->watch};
    TRY(merge_trees(merge, &sides, graft));
    return three_way->then ? three_way->then(three_way->context, &sides, graft) : 0;
}

struct grafting three_way_grafting(struct three_way *three_way)
{
    return (struct grafting){&three_way->theirs, merge_into, three_way};
}
