#include "snapd/runs/services.h"

#include "fs/base/clock.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/standby.h"

#define LOOK_AGAIN (50 * MILLISECOND)

/* Lets the lock go for a moment, or until a run of the workspace has ended. */
static int pause_on(struct workspace *workspace, const struct patience *patience)
{
    struct timespec deadline = clock_timespec(clock_steady() + LOOK_AGAIN);
    pthread_cond_clockwait(&workspace->run_ended, &workspace->lock.native, CLOCK_MONOTONIC,
                           &deadline);
    return patience && patience->has_run_out(patience->context) ? -ECANCELED : 0;
}

int service_wait(const struct caller *caller, const char *id, const struct patience *patience,
                 json_int_t *number)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(run_lookup(caller, id, number, &record));
    for (struct run *run = run_open_live(caller->daemon, *number, record, &workspace);
         run && !run->ended; run = runs_find(workspace, *number))
        TRY(pause_on(workspace, patience));
    return store_sync(caller->daemon->store);
}

void service_stop_run(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct workspace *workspace = run->workspace;
    json_int_t number = run->number;
    sandbox_stop(&run->sandbox);
    while (runs_find(workspace, number))
        pause_on(workspace, NULL);
}

int service_kill(const struct caller *caller, const char *id, int signal, json_int_t *number)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(run_lookup(caller, id, number, &record));
    struct run *run = run_open_live(caller->daemon, *number, record, &workspace);
    if (!run && signal)
        return FAIL_HINT(caller->error, -ENOENT, "snapfs ps lists the live runs", "r%lld has ended",
                         *number);
    if (signal)
        sandbox_signal(&run->sandbox, signal);
    else if (run)
        service_stop_run(run);
    return store_sync(caller->daemon->store);
}

int service_logs(const struct caller *caller, const char *id, const struct patience *follow,
                 transcript_reader *take, void *context)
{
    AUTO_JSON json_t *record = NULL;
    json_int_t number;
    TRY(run_lookup(caller, id, &number, &record));
    AUTO_TRANSCRIPT struct transcript transcript;
    transcript_open_kept(caller->daemon, number, record, &transcript);
    for (bool live = follow;;) {
        TRY(transcript_read(&transcript, take, context));
        if (!live)
            return 0;
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        live = run_open_live(caller->daemon, number, record, &workspace);
        TRY(live ? pause_on(workspace, follow) : 0);
    }
}

static int stop_all(struct workspace *workspace, void *result)
{
    json_t *stopped = json_object_get(result, "stopped");
    size_t earlier = json_array_size(stopped);
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (json_array_insert_new(stopped, earlier, run_name_json(run->number)) < 0)
            return -ENOMEM;
    runs_stop(workspace);
    standby_drop(workspace);
    if (json_text(result, "workspace"))
        return 0; /* a throwaway fork */
    return json_put(result, "workspace", json_string(workspace->record.name))
               ?: workspace_sync(workspace);
}

int services_stop(const struct caller *caller, const char *workspace, json_t **out)
{
    AUTO_JSON json_t *result = json_pack("{s:n, s:[]}", "workspace", "stopped");
    TRY(result ? runs_each_home(caller, workspace, stop_all, result) : -ENOMEM);
    *out = STEAL(result);
    return store_sync(caller->daemon->store);
}
