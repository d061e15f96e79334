/* What merge, apply and update show, and how they exit. */
#include "client/cli/show.h"

#include <ctype.h>

enum {
    PASSED_OVER_SHOWN = 10
};

void show_name_status(const json_t *changes)
{
    JSON_EACH (change, changes) {
        putchar(toupper(*field(change, "kind")));
        if (json_text(change, "from"))
            printf("%03lld", json_number(change, "similarity"));
        put_detail("\t", json_text(change, "from"));
        put_detail("\t", json_text(change, "path"));
        putchar('\n');
    }
}

static void list_paths(const json_t *items, const char *lead, const char *key)
{
    JSON_EACH (item, items)
        remark("%s %s (%s)", lead, field(item, "path"), field(item, key));
}

static void show_conflicts(const json_t *result, const json_t *request)
{
    const json_t *conflicts = json_object_get(result, "conflicts");
    list_paths(conflicts, "conflict in", "kind");
    if (!json_array_size(conflicts))
        return;
    if (text_is(request, "verb", "diff"))
        remark("apply would write nothing; this is what apply --markers writes");
    else if (json_flag(request, "markers") || json_number(result, "changed"))
        remark("both sides are kept: between conflict markers, as NAME~theirs, or as the file that "
               "one side deleted");
    else
        remark("nothing was written; --markers writes both sides%s",
               text_is(request, "verb", "merge") || text_is(request, "verb", "apply")
                   ? ", and paths after -- select only those"
                   : "");
}

static void show_passed_over(const json_t *paths)
{
    size_t count = json_array_size(paths);
    for (size_t i = 0; i < count && i < PASSED_OVER_SHOWN; i++) {
        fputs(i ? ", " : "snapfs: skipped as ignored: ", stderr);
        put_text(stderr, json_string_value(json_array_get(paths, i)) ?: "");
    }
    if (count > PASSED_OVER_SHOWN)
        fprintf(stderr, " and %zu more", count - PASSED_OVER_SHOWN);
    if (count)
        fputs(" (name a path after -- to include it)\n", stderr);
}

void show_merge_remarks(const json_t *result, const json_t *request)
{
    show_conflicts(result, request);
    if (!text_is(request, "verb", "diff") || may_remark())
        show_passed_over(json_object_get(result, "passed_over"));
    if (json_text(result, "missing_base"))
        remark("the merge base %s is gone, so an older one was used",
               field(result, "missing_base"));
    if (json_flag(result, "origin_missing"))
        remark("the origin is gone, so this compares with the workspace's base");
    if (json_text(result, "needs_force"))
        remark("apply would need --force: %s", field(result, "needs_force"));
}

static void remark_counts(const json_t *result, const json_t *request)
{
    json_int_t changed = json_number(result, "changed"), skipped = json_number(result, "skipped");
    remark("%s %lld file%s in %s%s", json_flag(request, "dry_run") ? "would change" : "changed",
           changed, plural(changed), json_text(result, "origin") ?: field(result, "workspace"),
           skipped ? phrase(", and skipped %lld ignored", skipped).text : "");
}

void show_landing(const json_t *result, const json_t *request)
{
    if (json_text(result, "branch")) {
        show_branch(result, request);
        return;
    }
    if (json_flag(request, "dry_run") || isatty(STDOUT_FILENO))
        show_name_status(json_object_get(result, "changes"));
    fflush(stdout);
    show_merge_remarks(result, request);
    list_paths(json_object_get(result, "review"), "review", "reason");
    if (json_flag(result, "truncated"))
        remark("these lists are truncated");
    if (json_number(result, "unreadable"))
        remark("paths of the origin that could not be read: %lld",
               json_number(result, "unreadable"));
    if (json_text(result, "reverted") && !text_is(result, "reverted", field(request, "ref")) &&
        !status_of_landing(result))
        remark("%s the apply of %s", json_flag(request, "dry_run") ? "would revert" : "reverted",
               field(result, "reverted"));
    if (json_flag(result, "kept_head") && may_remark())
        remark("the workspace keeps its own commits and what it has staged; the directory's "
               "branches are snapfs-origin/*");
    if (json_object_get(result, "error"))
        put_error("stopped part-way, and nothing is lost: ", result);
    else if (may_remark() && (json_number(result, "changed") || !status_of_landing(result)))
        remark_counts(result, request);
}

int status_of_landing(const json_t *result)
{
    if (json_object_get(result, "error"))
        return EXIT_PART_WAY;
    return json_array_size(json_object_get(result, "conflicts")) ? EXIT_NO : 0;
}
