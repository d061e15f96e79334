#include "snapd/runs/standby.h"

#include "fs/base/clock.h"
#include "fs/base/random.h"

#define TIME_TO_BUILD (15 * MILLISECOND)
enum {
    RUNS_BEFORE_STANDBY = 2 /* a mount that has one run would only waste it */
};

/* The builder has `sandbox` and `result` to itself until it is joined. */
struct standby {
    struct standby *next;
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
    standby_free(standby->next);
    await_builder(standby);
    sandbox_release(&standby->sandbox);
    free(standby);
}

void standby_drop(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    standby_free(workspace->standbys.first);
    workspace->standbys = (struct standbys){0};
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

static int copy_config(const struct sandbox_config *config, struct sandbox_config *out)
{
    *out = *config;
    out->mount_plan = out->options = out->sources = (struct buf){0};
    out->shown = (struct strings){0};
    return buf_add(&out->mount_plan, config->mount_plan.data, config->mount_plan.length)
               ?: buf_add(&out->options, config->options.data, config->options.length)
               ?: buf_add(&out->sources, config->sources.data, config->sources.length)
               ?: strings_add_all(&out->shown, &config->shown);
}

static struct standby *start_standby(const struct workspace *workspace,
                                     const struct sandbox_config *config)
{
    AUTO_FREE struct standby *standby = malloc(sizeof(*standby));
    if (!standby)
        return NULL;
    *standby = (struct standby){
        .daemon = workspace->daemon, .mount = workspace->mount, .sandbox = SANDBOX_INIT};
    if (copy_config(config, &standby->sandbox.config) == 0 &&
        pthread_create(&standby->builder, NULL, builder_main, standby) == 0)
        return STEAL(standby);
    sandbox_release(&standby->sandbox);
    return NULL;
}

/* With two, each is built while the run before its own takes place. */
void standby_offer(struct workspace *workspace, const struct sandbox_config *config)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct standbys *standbys = &workspace->standbys;
    standbys->last_end = clock_steady();
    if (++standbys->runs_ended < RUNS_BEFORE_STANDBY || workspace->runs || !workspace->mount ||
        workspace->daemon->closing)
        return;
    if (!standbys->first)
        standbys->first = start_standby(workspace, config);
    if (standbys->is_rushed && standbys->first && !standbys->first->next)
        standbys->first->next = start_standby(workspace, config);
}

bool standby_take(struct workspace *workspace, struct sandbox *sandbox)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct standbys *standbys = &workspace->standbys;
    struct standby *standby = standbys->first;
    if (!standby || workspace->runs) /* live runs share a keeper, and a standby has its own */
        return false;
    standbys->is_rushed = clock_steady() - standbys->last_end < TIME_TO_BUILD;
    struct sandbox *built = &standby->sandbox;
    if (sandbox_config_stat_sources(&sandbox->config) < 0 || await_builder(standby) < 0 ||
        !sandbox_config_equal(&built->config, &sandbox->config) || !sandbox_is_intact(built)) {
        standby_drop(workspace); /* runs that differ every time are only slowed by one */
        return false;
    }
    struct sandbox empty = *sandbox;
    *sandbox = *built;
    *built = empty;
    standbys->first = STEAL(standby->next);
    standby_free(standby);
    return true;
}
