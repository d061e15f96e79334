/* The diff verb. */
#include "fs/image/areas.h"
#include "fs/patch/patch_write.h"
#include "snapd/history/paths.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/paths.h"
#include "snapd/landing/report.h"

enum {
    CHANGES_LIMIT = 200000 /* listed in a result, which has to fit one frame */
};

static int open_sides(const struct caller *caller, const struct diff_request *request,
                      struct opened_ref *old, struct opened_ref *new)
{
    TRY(ref_open(caller, request->new, new));
    return ref_open(caller, request->old ?: phrase("@%s", new->record.base.text).text, old);
}

static int add_counts(const struct changes *changes, const struct file_change *change, json_t *item)
{
    struct line_counts counts;
    TRY(patch_count(changes, change, &counts));
    TRY(report_count(item, "insertions", counts.insertions));
    TRY(report_count(item, "deletions", counts.deletions));
    return json_put(item, "binary", json_boolean(counts.binary));
}

static int list_changes(const struct changes *changes, bool counts, json_t *list, json_int_t *total)
{
    BUF_EACH (struct file_change, change, &changes->files) {
        AUTO_JSON json_t *item = NULL;
        TRY(report_change(changes, change, &item));
        if (!item || ++*total > CHANGES_LIMIT)
            continue;
        if (counts)
            TRY(add_counts(changes, change, item));
        TRY(json_push(list, STEAL(item)));
    }
    return 0;
}

static int check_sizes(const struct changes *changes, struct error *error)
{
    BUF_EACH (struct file_change, change, &changes->files) {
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
    BUF_EACH (struct file_change, change, &changes->files)
        TRY(patch_write(changes, change, (struct sink){request->take, request->context}));
    return 0;
}

/* One area of both sides. Each tree shows it in the project's place, which is where diffs look. */
struct part_of_diff {
    bool wanted;
    struct buf paths;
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
    BUF_EACH (struct file_change, change, &changes->files) {
        AUTO_BUF struct buf path = {0};
        TRY(buf_printf(&path, "%s%s", prefix, change->path));
        free(change->path);
        change->path = STEAL(path.data);
    }
    return 0;
}

/* Only the project has ignore rules. */
static int collect(struct part_of_diff *part, enum area area, bool all)
{
    AUTO_SELECTION struct selection selection = {
        .ignore = {.rules = all || area != AREA_PROJECT ? NULL : &part->old, .sides = {&part->new}},
        .paths = strings_array(&part->paths)};
    part->changes = (struct changes){.old = &part->old, .new = &part->new};
    TRY(changes_collect(&part->changes, &selection));
    TRY(changes_find_renames(&part->changes));
    return area == AREA_PROJECT ? 0 : add_prefix(&part->changes, user_path_prefix(area));
}

int landing_diff(const struct caller *caller, const struct diff_request *request, json_t **out)
{
    AUTO_REF struct opened_ref old = {0}, new = {0};
    AUTO(comparison_release) struct comparison comparison = {0};
    TRY(open_sides(caller, request, &old, &new));
    TRY(choose_paths(request, &old, &new, &comparison, caller->error));
    for (enum area area = 0; area < AREA_COUNT; area++) {
        struct part_of_diff *part = &comparison.areas[area];
        show_as_project(&old.tree, area, &part->old);
        show_as_project(&new.tree, area, &part->new);
        TRY(part->wanted ? collect(part, area, request->all) : 0);
        TRY(request->take ? check_sizes(&part->changes, caller->error) : 0);
    }
    AUTO_JSON json_t *list = json_array();
    json_int_t total = 0;
    for (enum area area = 0; area < AREA_COUNT; area++) {
        const struct changes *changes = &comparison.areas[area].changes;
        TRY(request->take ? write_patch(changes, request) : 0);
        TRY(list_changes(changes, request->counts, list, &total));
    }
    *out = json_pack("{s:O, s:I, s:b}", "changes", list, "changed", total, "truncated",
                     total > CHANGES_LIMIT);
    return 0;
}
