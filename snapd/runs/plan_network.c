#include "snapd/runs/plan_network.h"

#include "snapd/runs/allow_sets.h"
#include "snapd/sandbox/resolver.h"
#include "snapd/sandbox/trapped_call.h"

#define RESOLVER_FILE "/etc/resolv.conf"
#define RESOLVER_FILE_FOR_IMAGE "/dev/resolv.conf" /* its /etc is the workspace's */

int plan_name_server(struct plan *plan, const struct tree *tree)
{
    plan->traps_network = plan->options->allow.count && !plan->is_sealed && trapped_calls_work();
    if (!(plan->traps_network || (plan->is_sealed && trapped_calls_work())) ||
        host_mounts_contain(&plan->host_mounts, RESOLVER_FILE))
        return 0;
    if (!plan->in_image)
        return view_files_add(&plan->toolchains.files, MOUNT_PLAN_FILE, RESOLVER_FILE,
                              RESOLVER_CONFIGURATION);
    if (!layout_has_room(&plan->layout, tree, (struct layout_mount){RESOLVER_FILE, false}))
        return 0;
    return view_files_add(&plan->toolchains.files, MOUNT_PLAN_FILE, RESOLVER_FILE_FOR_IMAGE,
                          RESOLVER_CONFIGURATION)
               ?: host_mounts_add_stand_in(&plan->host_mounts, RESOLVER_FILE,
                                           RESOLVER_FILE_FOR_IMAGE);
}

static int add_origin(void *paths, const struct workspace_record *record)
{
    return record->origin ? strings_add_once(paths, record->origin) : 0;
}

int plan_allowed_hosts(const struct caller *caller, char *const *variables, struct plan *plan)
{
    AUTO_STRINGS struct strings origins = {0};
    if (plan->is_sealed)
        return 0;
    ARRAY_EACH (rule, &plan->options->allow)
        TRY(policy_set_name(*rule) && !origins.count
                ? records_each(caller->daemon->store, add_origin, &origins)
                : 0);
    return allow_sets_expand(strings_array(&plan->options->allow),
                             &(struct allow_set_search){variables, strings_array(&origins)},
                             &plan->allowed, caller->error);
}
