#include "snapd/service/lifetime.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/store/upkeep.h"
#include "fs/tree/cache.h"
#include "snapd/catalog/snapshot_cache.h"
#include "snapd/core/options.h"
#include "snapd/core/stats.h"
#include "snapd/directory/tracker.h"
#include "snapd/gc/collect.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/runs/mounts.h"
#include "snapd/runs/run.h"
#include "snapd/runs/standby.h"
#include "snapd/watch/watch.h"
#include "snapd/workspace/history.h"
#include "snapd/workspace/step.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

#define UPKEEP_INTERVAL (250 * MILLISECOND)
#define COLLECTOR_INTERVAL (2 * SECOND)
#define IDLE_AFTER (30 * SECOND)
#define SHRINK_AFTER (5 * SECOND)
#define CROWDED_IDLE_AFTER SECOND
enum {
    CROWDED = 32 /* each mount slows the start of every sandbox */
};

static void report(const struct workspace *workspace, const char *action, int result)
{
    if (result < 0)
        log_line("cannot %s %s: %s", action, workspace->record.name, error_text(result));
}

static void checkpoint(struct workspace *workspace)
{
    struct id id;
    report(workspace, "checkpoint", step_snapshot(workspace, KIND_CHECKPOINT, &id));
}

/* Returns whether the workspace can be unloaded. */
static bool maintain_workspace(struct workspace *workspace, int64_t idle_after)
{
    int64_t now = clock_steady(),
            interval = options_checkpoint(config_options(workspace->record.config));
    if (!workspace->volume)
        return now - workspace->last_used > idle_after;
    if (interval && now - workspace->last_snapshot >= interval)
        checkpoint(workspace);
    if (workspace->runs || now - workspace->last_used <= idle_after)
        return false;
    standby_drop(workspace);
    if (workspace->pinned)
        return false;
    workspace->last_used = now; /* if what follows fails, it is not tried at every tick */
    struct error ignored;
    if (mounts_detach(workspace, false, &ignored) < 0)
        return false;
    if (interval)
        checkpoint(workspace);
    return workspace_sync(workspace) == 0;
}

/* A daemon that only tracks directories lives for weeks, and should be small meanwhile. */
static void shrink_if_idle(struct daemon *daemon)
{
    struct cache *cache = engine_pool(daemon->engine)->cache;
    if (!cache_is_idle(cache, SHRINK_AFTER))
        return;
    cache_clear(cache);
    snapshot_cache_clear();
    store_free_memory(daemon->store);
    malloc_trim(0);
}

static void upkeep(void *context)
{
    struct daemon *daemon = context;
    AUTO_ARRAY struct workspaces all = {0};
    workspaces_hold_all(daemon, &all);
    int64_t idle_after = all.count > CROWDED ? CROWDED_IDLE_AFTER : IDLE_AFTER;
    size_t without_files = 0;
    ARRAY_EACH (held, &all) {
        struct workspace *workspace = *held;
        if (mutex_try_lock(&workspace->lock)) {
            without_files += !workspace->volume;
            if (!workspace->record.removed && maintain_workspace(workspace, idle_after))
                workspace_unload_if_unused(workspace);
            mutex_unlock(&workspace->lock);
        }
        workspace_release(workspace);
    }
    mount_pool_trim(daemon->mount_pool);
    if (without_files == all.count)
        shrink_if_idle(daemon);
}

static int open_logs(struct daemon *daemon, struct error *error)
{
    AUTO_CLOSE int store = open(daemon->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 || (mkdirat(store, "logs", 0700) == 0 ? fsync(store) < 0 : errno != EEXIST) ||
        (daemon->logs = openat(store, "logs", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open %s/logs", daemon->path);
    return 0;
}

DEFINE_CLEANUP(struct daemon, daemon_close)

int daemon_open(const char *path, struct daemon **out, struct error *error)
{
    AUTO(daemon_closep) struct daemon *daemon = calloc(1, sizeof(*daemon));
    if (!daemon)
        return -ENOMEM;
    daemon->logs = -1;
    pthread_cond_init(&daemon->supervisor_left, NULL);
    daemon->upkeep_lock.rank = LOCK_UPKEEP;
    daemon->removal_lock.rank = LOCK_REMOVAL;
    daemon->lock.rank = LOCK_DAEMON;
    if (!(daemon->path = strdup(path)) || !(daemon->cgroups = cgroups_new()) ||
        !(daemon->stats = stats_new()) || !(daemon->mount_pool = mount_pool_new()))
        return -ENOMEM;
    TRY(store_open(path, &daemon->store, error));
    TRY(open_logs(daemon, error));
    TRY(engine_open(daemon->store, &daemon->engine));
    TRY(watcher_open(daemon));
    int r = histories_claim_names(daemon);
    if (r < 0)
        log_line("cannot rename a workspace that has the name of an origin: %s", error_text(r));
    TRY(runs_recover(daemon));
    TRY(mounts_recover(daemon));
    discard_leftovers(daemon);
    TRY(trackers_open(daemon));
    TRY(ticker_start(&daemon->upkeep, UPKEEP_INTERVAL, upkeep, daemon));
    TRY(ticker_start(&daemon->collector, COLLECTOR_INTERVAL, collect_if_due, daemon));
    *out = STEAL(daemon);
    return 0;
}

static void shut_down(void *link)
{
    struct workspace *workspace = link;
    mutex_lock(&workspace->lock);
    struct error ignored;
    mounts_detach(workspace, true, &ignored);
    report(workspace, "save", workspace_sync(workspace));
    mutex_unlock(&workspace->lock);
    workspace_free(workspace);
}

void daemon_close(struct daemon *daemon)
{
    if (!daemon)
        return;
    daemon->closing = true;
    trackers_close(daemon);
    runs_shut_down(daemon);
    watcher_close(daemon);
    ticker_stop(&daemon->collector);
    ticker_stop(&daemon->upkeep);
    table_clear(&daemon->loaded, shut_down);
    mount_pool_free(daemon->mount_pool);
    engine_close(daemon->engine);
    store_close(daemon->store);
    close_fd(&daemon->logs);
    cgroups_free(daemon->cgroups);
    stats_free(daemon->stats);
    free(daemon->path);
    free(daemon);
}
