/* The diff verb. */
#include "fs/merge/patch_write.h"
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
    return ref_open(caller, request->old ?: catalog_key("@%s", new->record.base.text).text, old);
}

static int add_counts(const struct changes *changes, const struct file_change *change, json_t *item)
{
    struct line_counts counts;
    TRY(patch_count(changes, change, &counts));
    TRY(report_count(item, "insertions", counts.insertions));
    TRY(report_count(item, "deletions", counts.deletions));
    return json_put(item, "binary", json_boolean(counts.binary));
}

static int list_changes(const struct changes *changes, bool counts, json_t **out)
{
    AUTO_JSON json_t *list = json_array();
    json_int_t total = 0;
    BUF_EACH (struct file_change, change, &changes->files) {
        AUTO_JSON json_t *item = NULL;
        TRY(report_change(changes, change, &item));
        if (!item || ++total > CHANGES_LIMIT)
            continue;
        if (counts)
            TRY(add_counts(changes, change, item));
        TRY(json_push(list, STEAL(item)));
    }
    *out = json_pack("{s:O, s:I, s:b}", "changes", list, "changed", total, "truncated",
                     total > CHANGES_LIMIT);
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
    AUTO_BUF struct buf text = {0};
    BUF_EACH (struct file_change, change, &changes->files) {
        buf_resize(&text, 0);
        TRY(patch_write(changes, change, &text));
        for (size_t at = 0; at < text.length; at += OBJECT_MAX)
            TRY(request->take(request->context, text.data + at,
                              min_u64(text.length - at, OBJECT_MAX)));
    }
    return 0;
}

int landing_diff(const struct caller *caller, const struct diff_request *request, json_t **out)
{
    AUTO_REF struct opened_ref old = {0}, new = {0};
    AUTO_STRINGS struct buf paths = {0};
    TRY(open_sides(caller, request, &old, &new));
    TRY(paths_parse(request->paths, record_origin(&new.record), &paths, caller->error));
    TRY(paths_check(strings_array(&paths), &(struct path_check){{&old.tree, &new.tree}, true},
                    caller->error));
    AUTO_SELECTION struct selection selection = {
        .ignore = {.rules = request->all ? NULL : &old.tree, .sides = {&new.tree}},
        .paths = strings_array(&paths)};
    AUTO_CHANGES struct changes changes = {.old = &old.tree, .new = &new.tree};
    TRY(changes_collect(&changes, &selection));
    TRY(changes_find_renames(&changes));
    if (request->take)
        TRY(check_sizes(&changes, caller->error) ?: write_patch(&changes, request));
    return list_changes(&changes, request->counts, out);
}
