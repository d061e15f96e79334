#include "snapd/runs/standby.h"

#include "fs/base/random.h"

enum {
    RUNS_BEFORE_STANDBY = 2 /* a mount that has one run would only waste it */
};

/* The builder has the rest to itself until it is joined. */
struct standby {
    pthread_t builder;
    bool is_joined;
    struct daemon *daemon;
    const struct mount *mount;
    struct sandbox sandbox;
    int result;
};

static int await_builder(struct standby *standby)
{
    if (!standby->is_joined)
        pthread_join(standby->builder, NULL);
    standby->is_joined = true;
    return standby->result;
}

void standby_free(struct standby *standby)
{
    if (!standby)
        return;
    await_builder(standby);
    sandbox_release(&standby->sandbox);
    free(standby);
}

void standby_drop(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    standby_free(STEAL(workspace->standby));
}

static int build(struct daemon *daemon, const struct mount *mount, struct sandbox *sandbox)
{
    struct error ignored;
    struct id name = id_random();
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    TRY(sandbox_config_stat_sources(&sandbox->config));
    TRY(keeper_start(&(struct keeper_spec){daemon->path, mount, sandbox->config.host_network,
                                           (uint32_t)random_u64()},
                     &keeper, &ignored));
    return sandbox_build(keeper, daemon->cgroups,
                         &(struct sandbox_spec){.name = name.text, .stands_by = true}, sandbox,
                         &ignored);
}

static void *builder_main(void *argument)
{
    struct standby *standby = argument;
    standby->result = build(standby->daemon, standby->mount, &standby->sandbox);
    return NULL;
}

void standby_offer(struct workspace *workspace, struct sandbox_config *config)
{
    ASSERT(holds_mutex(&workspace->lock));
    if (++workspace->runs_ended < RUNS_BEFORE_STANDBY || workspace->runs || workspace->standby ||
        !workspace->mount || workspace->daemon->closing)
        return;
    AUTO_FREE struct standby *standby = malloc(sizeof(*standby));
    if (!standby)
        return;
    *standby = (struct standby){
        .daemon = workspace->daemon, .mount = workspace->mount, .sandbox = SANDBOX_INIT};
    standby->sandbox.config = *config;
    if (pthread_create(&standby->builder, NULL, builder_main, standby) != 0)
        return;
    *config = (struct sandbox_config){0};
    workspace->standby = STEAL(standby);
}

bool standby_take(struct workspace *workspace, struct sandbox *sandbox)
{
    ASSERT(holds_mutex(&workspace->lock));
    if (!workspace->standby)
        return false;
    struct sandbox *built = &workspace->standby->sandbox;
    bool suits = sandbox_config_stat_sources(&sandbox->config) == 0 &&
                 await_builder(workspace->standby) == 0 &&
                 sandbox_config_equal(&built->config, &sandbox->config) && sandbox_is_intact(built);
    if (suits) {
        struct sandbox empty = *sandbox;
        *sandbox = *built;
        *built = empty;
    } else {
        workspace->runs_ended = 0; /* runs that differ every time are only slowed by one */
    }
    standby_drop(workspace);
    return suits;
}
