#include "client/cli/show_branch.h"

static void show_brought(const json_t *result, const char *verb)
{
    size_t i;
    const json_t *submodule;
    json_array_foreach (json_object_get(result, "submodules"), i, submodule) {
        fputs("snapfs: in the submodule ", stderr);
        put_text(stderr, field(submodule, "path"));
        fputs(", ", stderr);
        put_text(stderr, field(submodule, "ref"));
        fprintf(stderr, " %s at %.12s\n", verb, field(submodule, "commit"));
    }
    json_int_t objects = json_number(result, "lfs_objects");
    if (objects)
        fprintf(stderr, "snapfs: with %lld LFS object%s\n", objects, plural(objects));
}

/* These are printed even without a terminal. */
static void show_warnings(const json_t *result)
{
    json_int_t commits = json_number(result, "unsigned"),
               missing = json_number(result, "lfs_missing");
    if (commits)
        fprintf(
            stderr,
            "snapfs: the origin signs its commits, but runs have no key: %lld commit%s unsigned; "
            "\"git rebase --force-rebase\" on the branch signs them\n",
            commits, commits == 1 ? " is" : "s are");
    if (missing)
        fprintf(stderr,
                "snapfs: the commits point to %lld LFS object%s that neither the workspace nor the "
                "origin has; try \"git lfs fetch\"\n",
                missing, plural(missing));
}

void show_branch(const json_t *result, const json_t *request)
{
    const char *verb = json_flag(request, "dry_run") ? "would be" : "is";
    if (may_remark()) {
        fputs("snapfs: the origin's branch ", stderr);
        put_text(stderr, field(result, "branch"));
        fprintf(stderr, " %s at %.12s; uncommitted work is not in it, and no file has changed\n",
                verb, field(result, "commit"));
        show_brought(result, verb);
    }
    show_warnings(result);
}
