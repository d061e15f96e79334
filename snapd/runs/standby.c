#include "snapd/runs/standby.h"

#include "fs/base/random.h"

enum {
    RUNS_BEFORE_STANDBY = 3 /* a fork that is changed, tested and dropped would only waste one */
};

void standby_drop(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    AUTO_FREE struct sandbox *standby = STEAL(workspace->standby);
    if (standby)
        sandbox_release(standby);
}

static int build(struct workspace *workspace, struct sandbox *sandbox)
{
    struct daemon *daemon = workspace->daemon;
    struct error ignored;
    struct id name = id_random();
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    TRY(sandbox_config_stat_sources(&sandbox->config));
    TRY(keeper_start(&(struct keeper_spec){daemon->path, mount_path(workspace->mount),
                                           sandbox->config.host_network, (uint32_t)random_u64()},
                     &keeper, &ignored));
    return sandbox_build(keeper, daemon->cgroups, &(struct sandbox_spec){.name = name.text},
                         sandbox, &ignored);
}

void standby_offer(struct workspace *workspace, struct sandbox_config *config)
{
    ASSERT(holds_mutex(&workspace->lock));
    if (++workspace->runs_ended < RUNS_BEFORE_STANDBY || workspace->runs || workspace->standby ||
        !workspace->mount || workspace->daemon->closing ||
        !(workspace->standby = malloc(sizeof(struct sandbox))))
        return;
    *workspace->standby = (struct sandbox)SANDBOX_INIT;
    workspace->standby->config = *config;
    *config = (struct sandbox_config){0};
    if (build(workspace, workspace->standby) < 0)
        standby_drop(workspace);
}

bool standby_take(struct workspace *workspace, struct sandbox *sandbox)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct sandbox *standby = workspace->standby;
    if (!standby)
        return false;
    bool suits = sandbox_config_stat_sources(&sandbox->config) == 0 &&
                 sandbox_config_equal(&standby->config, &sandbox->config) &&
                 sandbox_is_intact(standby);
    if (suits) {
        struct sandbox empty = *sandbox;
        *sandbox = *standby;
        *standby = empty;
    } else {
        workspace->runs_ended = 0; /* runs that differ every time are only slowed by one */
    }
    standby_drop(workspace);
    return suits;
}
