/* The diff verb: between two refs, or between the origin and what an apply would make of it. */
#include "fs/image/areas.h"
#include "fs/merge/repository.h"
#include "fs/patch/patch_write.h"
#include "snapd/core/paths.h"
#include "snapd/landing/apply_plan.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/path_filter.h"
#include "snapd/landing/report.h"

enum {
    CHANGES_LIMIT = 200000 /* listed in a result, which has to fit one frame */
};

/* Of all changes, also those that are not listed. */
struct totals {
    json_int_t files, insertions, deletions;
};

static int add_counts(const struct changes *changes, const struct file_change *change, json_t *item,
                      struct totals *totals)
{
    struct line_counts counts;
    TRY(patch_count(changes, change, &counts));
    totals->insertions += (json_int_t)counts.insertions;
    totals->deletions += (json_int_t)counts.deletions;
    TRY(json_put(item, "insertions", json_integer((json_int_t)counts.insertions)));
    TRY(json_put(item, "deletions", json_integer((json_int_t)counts.deletions)));
    return json_put(item, "binary", json_boolean(counts.binary));
}

static int list_changes(const struct changes *changes, bool counts, struct buf *list,
                        struct totals *totals)
{
    ARRAY_EACH (change, &changes->files) {
        AUTO_JSON json_t *item = NULL;
        TRY(report_change(changes, change, &item));
        TRY(item && counts ? add_counts(changes, change, item, totals) : 0);
        if (!item || ++totals->files > CHANGES_LIMIT)
            continue;
        TRY(list->length ? buf_add(list, ",", 1) : 0);
        TRY(json_encode(item, list));
    }
    return 0;
}

static int check_sizes(const struct changes *changes, struct error *error)
{
    ARRAY_EACH (change, &changes->files) {
        const struct file_change *to = is_present(&change->new) ? change : change->partner;
        if (max_u64(change->old.size, change->new.size) > PATCH_FILE_LIMIT &&
            !(to && to->similarity == 100))
            return FAIL_HINT(error, -EFBIG, "use --stat, or name other paths after --",
                             "%s is too large for a patch, which holds files of up to %zu MiB",
                             change->path, PATCH_FILE_LIMIT / MIB);
    }
    return 0;
}

static int write_patch(const struct changes *changes, const struct diff_request *request)
{
    ARRAY_EACH (change, &changes->files)
        TRY(patch_write(changes, change, (struct sink){request->take, request->context}));
    return 0;
}

/* One area of both sides. Each tree shows it in the project's place, which is where diffs look. */
struct part_of_diff {
    bool wanted;
    struct strings paths;
    struct tree old, new;
    struct changes changes;
};

struct comparison {
    struct part_of_diff areas[AREA_COUNT];
};

static void comparison_release(struct comparison *comparison)
{
    for (struct part_of_diff *part = comparison->areas; part < comparison->areas + AREA_COUNT;
         part++) {
        changes_release(&part->changes);
        strings_free(&part->paths);
        tree_release(&part->old);
        tree_release(&part->new);
    }
}

static void show_as_project(const struct tree *tree, enum area area, struct tree *out)
{
    tree_clone(tree, out);
    struct btree project = out->areas[AREA_PROJECT];
    out->areas[AREA_PROJECT] = out->areas[area];
    out->areas[area] = project;
}

static int choose_paths(const struct diff_request *request, const struct opened_ref *old,
                        const struct opened_ref *new, struct comparison *out, struct error *error)
{
    bool everything = !request->paths || !*request->paths;
    out->areas[AREA_PROJECT].wanted = everything;
    out->areas[AREA_ROOT].wanted =
        everything && request->all && image_is_present(&old->tree) && image_is_present(&new->tree);
    for (char *const *text = request->paths; text && *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        struct inode inode;
        TRY(ref_find_path(new, *text, KEEP_LAST, &storage, &where, error));
        if (path_lookup(&old->tree, where, &inode) < 0 &&
            path_lookup(&new->tree, where, &inode) < 0 && where.area != AREA_PROJECT)
            return FAIL(error, -ENOENT, "neither side has %s", *text);
        out->areas[where.area].wanted = true;
        TRY(strings_add(&out->areas[where.area].paths, where.path));
    }
    return paths_check(strings_array(&out->areas[AREA_PROJECT].paths),
                       &(struct path_check){{&old->tree, &new->tree}, true}, error);
}

static int add_prefix(struct changes *changes, const char *prefix)
{
    ARRAY_EACH (change, &changes->files) {
        AUTO_BUF struct buf path = {0};
        TRY(buf_printf(&path, "%s%s", prefix, change->path));
        free(change->path);
        change->path = STEAL(path.data);
    }
    return 0;
}

/* Without `outer`, nothing is ignored. */
static int collect(struct part_of_diff *part, enum area area, const struct outer_rules *outer)
{
    AUTO_SELECTION struct selection selection = {.ignore = {.rules = outer ? &part->new : NULL,
                                                            .former = &part->old,
                                                            .sides = {&part->new},
                                                            .outer = outer},
                                                 .paths = strings_array(&part->paths)};
    part->changes = (struct changes){.old = &part->old, .new = &part->new, .area = area};
    TRY(changes_collect(&part->changes, &selection));
    TRY(changes_find_renames(&part->changes));
    return area == AREA_PROJECT ? 0 : add_prefix(&part->changes, user_path_prefix(area));
}

static int compare(struct comparison *comparison, const struct tree *old, const struct tree *new,
                   const struct outer_rules *outer)
{
    for (enum area area = 0; area < AREA_COUNT; area++) {
        struct part_of_diff *part = &comparison->areas[area];
        show_as_project(old, area, &part->old);
        show_as_project(new, area, &part->new);
        TRY(part->wanted ? collect(part, area, area == AREA_PROJECT ? outer : NULL) : 0);
    }
    return 0;
}

static int deliver(const struct caller *caller, const struct diff_request *request,
                   const struct comparison *comparison, json_t *result)
{
    struct totals totals = {0};
    for (enum area area = 0; area < AREA_COUNT && request->take; area++)
        TRY(check_sizes(&comparison->areas[area].changes, caller->error));
    for (enum area area = 0; area < AREA_COUNT; area++) {
        const struct changes *changes = &comparison->areas[area].changes;
        TRY(request->take ? write_patch(changes, request) : 0);
        TRY(list_changes(changes, request->counts, request->changes, &totals));
    }
    json_object_del(result, "changes");
    TRY(json_put(result, "changed", json_integer(totals.files)));
    if (request->counts) {
        TRY(json_put(result, "insertions", json_integer(totals.insertions)));
        TRY(json_put(result, "deletions", json_integer(totals.deletions)));
    }
    return json_put(result, "truncated", json_boolean(totals.files > CHANGES_LIMIT));
}

static int diff_refs(const struct caller *caller, const struct diff_request *request,
                     const struct opened_ref *new, json_t **out)
{
    AUTO_REF struct opened_ref old = {0};
    AUTO(outer_rules_release) struct outer_rules outer = {0};
    AUTO(comparison_release) struct comparison comparison = {0};
    TRY(ref_open(caller, request->old ?: phrase("@%s", new->record.base.text).text, &old));
    TRY(choose_paths(request, &old, new, &comparison, caller->error));
    TRY(request->all ? 0 : outer_rules_read(caller, new->record.origin, &outer));
    TRY(compare(&comparison, &old.tree, &new->tree, request->all ? NULL : &outer));
    *out = json_object();
    return deliver(caller, request, &comparison, *out);
}

/* What an apply would be refused for is no reason not to look at it. */
static int plan_apply(struct apply_plan *plan, const struct diff_request *request, json_t **out)
{
    const struct caller *caller = plan->origin->caller;
    TRY(origin_scan(plan->origin, &plan->drafts, request->progress));
    GUARD_SHARED(&caller->daemon->removal_lock);
    TRY(apply_plan_choose(plan, request->paths));
    int r = apply_plan_check(plan);
    TRY(r == -ENOTEMPTY ? 0 : r);
    struct error refusal = *caller->error;
    *caller->error = (struct error){0};
    AUTO_REPORT struct report report = {0};
    TRY(apply_plan_merge(plan, plan->origin->ref.data));
    TRY(report_merge(&report, &plan->three_way) ?: report_encode(&report, out));
    return r == -ENOTEMPTY ? json_put(*out, "needs_force", json_bytes(refusal.message)) : 0;
}

static int diff_apply(const struct caller *caller, const struct diff_request *request, json_t **out)
{
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_APPLY_PLAN struct apply_plan plan = {&origin, .drafts.daemon = caller->daemon};
    AUTO(comparison_release) struct comparison comparison = {.areas[AREA_PROJECT].wanted = true};
    TRY(origin_open(caller, request->new, &origin, &plan.workspace));
    TRY(plan_apply(&plan, request, out));
    origin_unlock(&origin); /* the patch may go to a pager */
    STORED_TREE(old, engine_pool(caller->daemon->engine), &origin.tip.state);
    STORED_TREE(new, engine_pool(caller->daemon->engine), &plan.merged);
    TRY(compare(&comparison, &old, &new, NULL));
    return deliver(caller, request, &comparison, *out);
}

/* Returns 1 unless the request is about files that no apply writes. */
static int is_about_apply(const struct diff_request *request, const struct opened_ref *new,
                          struct error *error)
{
    if (request->old || request->all || !new->record.origin || new->record.is_directory)
        return 0;
    for (char *const *text = request->paths; text && *text; text++) {
        AUTO_BUF struct buf storage = {0};
        struct tree_path where;
        TRY(ref_find_path(new, *text, KEEP_LAST, &storage, &where, error));
        if (where.area != AREA_PROJECT || repository_prefix(where.path))
            return 0;
    }
    return 1;
}

int landing_diff(const struct caller *caller, const struct diff_request *request, json_t **out)
{
    AUTO_REF struct opened_ref new = {0};
    TRY(ref_open(caller, request->new, &new));
    int about_apply = TRY(is_about_apply(request, &new, caller->error));
    if (about_apply && access(new.record.origin, F_OK) == 0)
        return diff_apply(caller, request, out);
    TRY(diff_refs(caller, request, &new, out));
    return about_apply ? json_put(*out, "origin_missing", json_true()) : 0;
}
