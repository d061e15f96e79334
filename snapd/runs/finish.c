/*
 * Ending a run. Its output, its last snapshot and its record are durable before anybody hears of
 * its end. What is slow and concerns nobody, the namespaces and the next standby, is left to a
 * thread.
 */
#include "snapd/runs/run.h"

#include "fs/base/log.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/run_record.h"
#include "snapd/runs/standby.h"
#include "snapd/runs/supervise.h"

void run_free(struct run *run)
{
    sandbox_release(&run->sandbox);
    recording_free(run->recording);
    transcript_close(&run->transcript);
    strings_free(&run->secrets);
    layout_release(&run->layout);
    host_mounts_free(&run->host_mounts);
    for (size_t i = 0; i < COUNT_OF(run->unmasked); i++)
        buf_free(&run->unmasked[i]);
    json_decref(run->record);
    workspace_release(run->workspace);
    free(run);
}

void run_keep_fork(struct run *run, char name[WORKSPACE_NAME_MAX + 1])
{
    GUARD(&run->workspace->lock);
    run->discards = false;
    memcpy(name, run->workspace->record.name, WORKSPACE_NAME_MAX + 1);
}

static int record_end(struct run *run, bool lingers)
{
    struct workspace *workspace = run->workspace;
    GUARD(&workspace->lock);
    int r = run->ended ? run_record_amend(run) : run_record_close(run);
    run->ended = true;
    if (lingers)
        pthread_cond_broadcast(&workspace->run_ended);
    else
        runs_remove(run);
    return r;
}

static void count_supervisor(struct daemon *daemon, int change)
{
    GUARD(&daemon->lock);
    daemon->supervisors += change;
    pthread_cond_broadcast(&daemon->supervisor_left);
}

static void *clear_away(void *argument)
{
    struct run *run = argument;
    struct daemon *daemon = run->workspace->daemon;
    if (run->is_routine && run->outcome.ending != ENDED_KILLED) {
        GUARD(&run->workspace->lock);
        standby_offer(run->workspace, &run->sandbox.config);
    }
    run_free(run);
    count_supervisor(daemon, -1);
    return NULL;
}

/* Its processes are gone, and nobody need wait while its namespaces go too. */
static void free_later(struct run *run)
{
    count_supervisor(run->workspace->daemon, 1);
    if (thread_start_detached(clear_away, run) < 0)
        clear_away(run);
}

int run_finish(struct run *run, struct error *error)
{
    struct daemon *daemon = run->workspace->daemon;
    json_int_t number = run->number;
    bool lingers = run->outcome.lingers;
    transcript_sync(&run->transcript);
    int r = record_end(run, lingers) ?: store_sync(daemon->store);
    char discarded[WORKSPACE_NAME_MAX + 1] = "";
    if (run->discards && !lingers) {
        GUARD(&run->workspace->lock);
        memcpy(discarded, run->workspace->record.name, sizeof(discarded));
    }
    if (lingers)
        run_detach(run);
    else
        free_later(run);
    if (*discarded)
        discard_workspace(daemon, discarded);
    return r < 0
               ? FAIL_ERRNO(error, r, "r%lld has ended, but what it wrote cannot be stored", number)
               : 0;
}

static void *supervise_alone(void *argument)
{
    struct run *run = argument;
    struct daemon *daemon = run->workspace->daemon;
    struct error error = {0};
    supervise_until_end(run);
    if (run_finish(run, &error) < 0)
        log_line("%s", error.message);
    count_supervisor(daemon, -1);
    return NULL;
}

int run_detach(struct run *run)
{
    count_supervisor(run->workspace->daemon, 1);
    if (!run->ended)
        supervise_end_input(run);
    int r = thread_start_detached(supervise_alone, run);
    if (r < 0) {
        sandbox_kill(&run->sandbox);
        supervise_alone(run);
    }
    return r;
}
