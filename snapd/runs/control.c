#include "snapd/runs/control.h"

#include "fs/base/clock.h"
#include "snapd/runs/mount_pool.h"
#include "snapd/runs/standby.h"

#define POLL_INTERVAL (50 * MILLISECOND)

/* Releases the lock for a moment, or until a run of the workspace has ended. */
static int pause_on(struct workspace *workspace, const struct cancellation *cancellation)
{
    struct timespec deadline = clock_timespec(clock_steady() + POLL_INTERVAL);
    pthread_cond_clockwait(&workspace->run_ended, &workspace->lock.native, CLOCK_MONOTONIC,
                           &deadline);
    return cancellation && cancellation->is_requested(cancellation->context) ? -ECANCELED : 0;
}

int run_wait(struct daemon *daemon, const struct run_record *record,
             const struct cancellation *cancellation)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    for (struct run *run = run_open_live(daemon, record, &workspace); run && !run->ended;
         run = runs_find(workspace, record->number))
        TRY(pause_on(workspace, cancellation));
    return store_sync(daemon->store);
}

void run_stop(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct workspace *workspace = run->workspace;
    json_int_t number = run->number;
    sandbox_stop(&run->sandbox);
    while (runs_find(workspace, number))
        pause_on(workspace, NULL);
}

int run_kill(const struct caller *caller, const struct run_record *record, int signal)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    struct run *run = run_open_live(caller->daemon, record, &workspace);
    if (!run && signal)
        return FAIL_HINT(caller->error, -ENOENT, "snapfs ps lists the live runs", "r%lld has ended",
                         record->number);
    if (signal)
        sandbox_signal(&run->sandbox, signal);
    else if (run)
        run_stop(run);
    return store_sync(caller->daemon->store);
}

int run_logs(struct daemon *daemon, const struct run_record *record,
             const struct cancellation *follow, transcript_reader *handle, void *context)
{
    AUTO_TRANSCRIPT struct transcript transcript = transcript_open(daemon, record);
    for (bool live = follow;;) {
        TRY(transcript_read(&transcript, handle, context));
        if (!live)
            return 0;
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        live = run_open_live(daemon, record, &workspace);
        TRY(live ? pause_on(workspace, follow) : 0);
    }
}

struct stopping {
    json_t *workspace, *stopped;
};

static int stop_all(struct workspace *workspace, void *context)
{
    struct stopping *result = context;
    size_t earlier = json_array_size(result->stopped);
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (json_array_insert_new(result->stopped, earlier, run_name_json(run->number)) < 0)
            return -ENOMEM;
    runs_stop(workspace);
    standby_drop(workspace);
    mount_pool_close_own(workspace);
    if (result->workspace)
        return 0; /* a throwaway fork */
    result->workspace = json_string(workspace->record.name);
    return result->workspace ? workspace_sync(workspace) : -ENOMEM;
}

int runs_stop_named(const struct caller *caller, const char *workspace, json_t **out)
{
    struct stopping result = {.stopped = json_array()};
    int r = runs_each_workspace(caller, workspace, stop_all, &result);
    *out = json_pack("{s:o, s:o}", "workspace", result.workspace, "stopped", result.stopped);
    return r ?: store_sync(caller->daemon->store);
}
