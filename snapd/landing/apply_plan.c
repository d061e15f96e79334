#include "snapd/landing/apply_plan.h"

#include "snapd/landing/base.h"
#include "snapd/landing/discarded.h"
#include "snapd/landing/origin_check.h"
#include "snapd/landing/path_filter.h"

void apply_plan_release(struct apply_plan *plan)
{
    drafts_release(&plan->drafts);
    three_way_release(&plan->three_way);
    strings_free(&plan->paths);
}

static int check_named(void *context, const struct merge_sides *sides, struct graft *graft)
{
    const struct apply_plan *plan = context;
    return paths_check(strings_array(&plan->paths),
                       &(struct path_check){{graft->source, sides->base, sides->ours}, false},
                       plan->origin->caller->error);
}

int apply_plan_choose(struct apply_plan *plan, char *const *paths)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    const struct origin *origin = plan->origin;
    TRY(ref_snapshot(origin->caller, origin->ref.data, &plan->source, &plan->workspace));
    TRY(paths_parse(paths, origin->path.data, &plan->paths, origin->caller->error));
    return apply_plan_find_base(plan);
}

int apply_plan_find_base(struct apply_plan *plan)
{
    const struct origin *origin = plan->origin;
    const struct caller *caller = origin->caller;
    plan->three_way = (struct three_way){.theirs = plan->source.state,
                                         .outer = &origin->outer,
                                         .paths = strings_array(&plan->paths),
                                         .then = check_named,
                                         .context = plan};
    int r = base_find(&plan->drafts, origin->tip.id, plan->source.id, &plan->three_way);
    if (r == -ENOENT)
        return FAIL_HINT(caller->error, -EINVAL,
                         "get the files with snapfs export, or compare two refs with snapfs diff",
                         "%s shares no history with its origin", origin->ref.data);
    TRY(r);
    return discarded_take_from_base(origin, &plan->drafts, plan->source.id, FOR_APPLY,
                                    &plan->three_way);
}

int apply_plan_check(const struct apply_plan *plan)
{
    const struct origin *origin = plan->origin;
    TRY(origin_check_present(origin, plan->source.synced, &plan->three_way.base));
    TRY(origin_check_branch(origin, plan->source.synced,
                            phrase("when %s was imported or last updated", origin->ref.data).text,
                            "run snapfs update first, or add --force to apply it here"));
    return base_check_exact(origin->caller, &plan->three_way);
}

int apply_plan_merge(struct apply_plan *plan, const char *label)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    struct three_way *three_way = &plan->three_way;
    if (plan->origin->fd >= 0)
        three_way->watch = (struct database_watch){origin_is_locked, plan->origin};
    three_way->barred = strings_array(&plan->origin->barred);
    three_way->excludes = strings_array(&plan->origin->record.excludes);
    three_way->merge.labels = (struct merge_labels){"origin", label};
    plan->merged = plan->origin->tip.state;
    return drafts_graft(&plan->drafts, three_way_grafting(three_way), &plan->merged);
}
