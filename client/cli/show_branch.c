/* What `apply --branch` prints. */
#include "client/cli/show.h"

static void show_brought(const json_t *result, const char *verb)
{
    JSON_EACH (submodule, json_object_get(result, "submodules"))
        remark("in the submodule %s, %s %s at %.12s", field(submodule, "path"),
               field(submodule, "ref"), verb, field(submodule, "commit"));
    json_int_t objects = json_number(result, "lfs_objects");
    if (objects)
        remark("with %lld LFS object%s", objects, plural(objects));
}

/* These are printed even without a terminal. */
static void show_warnings(const json_t *result)
{
    json_int_t commits = json_number(result, "unsigned"),
               missing = json_number(result, "lfs_missing");
    if (commits)
        remark("the origin signs its commits, but runs have no key: %lld commit%s unsigned; \"git "
               "rebase --force-rebase\" on the branch signs them",
               commits, commits == 1 ? " is" : "s are");
    if (missing)
        remark("the commits point to %lld LFS object%s that neither the workspace nor the origin "
               "has; try \"git lfs fetch\"",
               missing, plural(missing));
}

void show_branch(const json_t *result, const json_t *request)
{
    const char *verb = json_flag(request, "dry_run") ? "would be" : "is";
    if (may_remark()) {
        remark("the origin's branch %s %s at %.12s; uncommitted work is not in it, and no file has "
               "changed",
               field(result, "branch"), verb, field(result, "commit"));
        show_brought(result, verb);
    }
    show_warnings(result);
}
