#include "snapd/upkeep/lifetime.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "snapd/history/options.h"
#include "snapd/history/stats.h"
#include "snapd/history/step.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/mounts.h"
#include "snapd/runs/run_record.h"
#include "snapd/runs/standby.h"
#include "snapd/upkeep/collect.h"

#include <fcntl.h>
#include <sys/stat.h>

#define UPKEEP_INTERVAL (250 * MILLISECOND)
#define COLLECTOR_INTERVAL (2 * SECOND)
#define IDLE_AFTER (30 * SECOND)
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
    report(workspace, "checkpoint", step_snapshot(workspace, "checkpoint", &id));
}

/* Gives whether the workspace can be unloaded. */
static bool tend(struct workspace *workspace, int64_t idle_after)
{
    int64_t now = clock_steady(), interval = options_checkpoint(workspace->record.config);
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

static void upkeep(void *context)
{
    struct history *history = context;
    AUTO_BUF struct buf all = {0};
    workspaces_hold_all(history, &all);
    int64_t idle_after = BUF_COUNT(&all, void *) > CROWDED ? CROWDED_IDLE_AFTER : IDLE_AFTER;
    BUF_EACH (struct workspace *, held, &all) {
        struct workspace *workspace = *held;
        if (pthread_mutex_trylock(&workspace->lock) == 0) {
            if (!workspace->record.removed && tend(workspace, idle_after))
                workspace_unload_if_unused(workspace);
            pthread_mutex_unlock(&workspace->lock);
        }
        workspace_release(workspace);
    }
}

static int open_logs(struct history *history, struct error *error)
{
    AUTO_CLOSE int store = open(history->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store < 0 || (mkdirat(store, "logs", 0700) == 0 ? fsync(store) < 0 : errno != EEXIST) ||
        (history->logs = openat(store, "logs", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(error, last_error(), "cannot open %s/logs", history->path);
    return 0;
}

DEFINE_CLEANUP(struct history, history_close)

int history_open(const char *path, struct history **out, struct error *error)
{
    AUTO(history_closep) struct history *history = calloc(1, sizeof(*history));
    if (!history)
        return -ENOMEM;
    history->logs = -1;
    pthread_cond_init(&history->attendant_left, NULL);
    pthread_mutex_init(&history->upkeep_lock, NULL);
    pthread_rwlock_init(&history->removal_lock, NULL);
    pthread_mutex_init(&history->lock, NULL);
    if (!(history->path = strdup(path)) || !(history->cgroups = cgroups_new()) ||
        !(history->stats = stats_new()))
        return -ENOMEM;
    TRY(store_open(path, &history->store, error));
    TRY(open_logs(history, error));
    TRY(engine_open(history->store, &history->engine));
    TRY(runs_recover(history));
    TRY(mounts_recover(history));
    discard_leftovers(history);
    TRY(ticker_start(&history->upkeep, UPKEEP_INTERVAL, upkeep, history));
    TRY(ticker_start(&history->collector, COLLECTOR_INTERVAL, collect_if_due, history));
    *out = STEAL(history);
    return 0;
}

static void shut_down(void *link)
{
    struct workspace *workspace = link;
    struct error ignored;
    mounts_detach(workspace, true, &ignored);
    report(workspace, "save", workspace_sync(workspace));
    workspace_free(workspace);
}

void history_close(struct history *history)
{
    if (!history)
        return;
    history->closing = true;
    runs_shut_down(history);
    ticker_stop(&history->collector);
    ticker_stop(&history->upkeep);
    table_clear(&history->loaded, shut_down);
    engine_close(history->engine);
    store_close(history->store);
    close_fd(&history->logs);
    cgroups_free(history->cgroups);
    stats_free(history->stats);
    free(history->path);
    free(history);
}
