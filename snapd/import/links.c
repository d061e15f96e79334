#include "snapd/import/links.h"

#include "snapd/runs/plan.h"

/* A run reports it if a file that --home copied is in the way of a mount. */
static int prepare(const struct plan *plan, struct volume *volume)
{
    LOCKED_TREE(tree, volume);
    int r = plan_prepare(plan, tree, &(struct error){0});
    return r == -ENOTDIR || r == -EEXIST ? 0 : r;
}

int import_links(const struct caller *caller, struct volume *volume, const char *origin,
                 struct outside *outside, json_t **unseen)
{
    AUTO_PLAN struct plan plan = {0};
    AUTO_STRINGS struct strings shown = {0};
    AUTO_TREE struct tree view;
    volume_view(volume, &view);
    TRY(outside_survey(NULL, &view, origin, outside));
    TRY(strings_add_all(&plan.outside.pythons, &outside->pythons));
    TRY(plan_layout(caller, origin, &no_options, &plan) ?: prepare(&plan, volume));
    ARRAY_EACH (host_mount, &plan.host_mounts)
        TRY(host_mount_is_extra(host_mount) ? strings_add(&shown, host_mount_source(host_mount))
                                            : 0);
    return outside_list_unseen(outside, &shown, &view, plan.identity.home, unseen);
}
