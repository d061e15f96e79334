/* The live runs of a workspace, or of the whole store, taken together. */
#include "fs/base/clock.h"
#include "snapd/runs/run.h"
#include "snapd/workspace/step.h"

struct run *runs_find(const struct workspace *workspace, json_int_t number)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct run *run = workspace->runs;
    while (run && run->number != number)
        run = run->next;
    return run;
}

struct stand_ins {
    struct id source;
    int (*visit)(struct workspace *fork, void *context);
    void *context;
};

static int visit_if_stand_in(struct workspace *workspace, void *context)
{
    const struct stand_ins *search = context;
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (run->stands_in && run->discards && id_equal(workspace->record.parent, search->source))
            return search->visit(workspace, search->context);
    return 0;
}

int runs_each_home(const struct caller *caller, const char *name,
                   int (*visit)(struct workspace *workspace, void *context), void *context)
{
    struct stand_ins search = {.visit = visit, .context = context};
    {
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        TRY(workspace_open(caller, name, &workspace));
        search.source = workspace->id;
        TRY(visit(workspace, context));
    }
    return workspaces_each_open(caller->daemon, visit_if_stand_in, &search);
}

int runs_check_none(const struct workspace *workspace, const char *hint, struct error *error)
{
    ASSERT(holds_mutex(&workspace->lock));
    AUTO_BUF struct buf names = {0};
    for (const struct run *run = workspace->runs; run; run = run->next)
        TRY(buf_printf(&names, "%sr%lld", names.length ? ", " : "", run->number));
    return names.length ? FAIL_HINT(error, -EBUSY, hint, "%s has live runs: %s",
                                    workspace->record.name, names.data)
                        : 0;
}

static int tell_runs_to_stop(struct workspace *workspace, void *context)
{
    (void)context;
    for (const struct run *run = workspace->runs; run; run = run->next)
        sandbox_stop(&run->sandbox);
    return 0;
}

void runs_stop(struct workspace *workspace)
{
    ASSERT(holds_mutex(&workspace->lock));
    while (workspace->runs) {
        tell_runs_to_stop(workspace, NULL);
        pthread_cond_wait(&workspace->run_ended, &workspace->lock.native);
    }
}

static int await_runs(struct workspace *workspace, void *context)
{
    (void)context;
    runs_stop(workspace);
    return 0;
}

/* All are told first, so that their periods of grace pass side by side. */
void runs_stop_all(struct daemon *daemon)
{
    ASSERT(may_take(LOCK_ORIGIN));
    workspaces_each_open(daemon, tell_runs_to_stop, NULL);
    workspaces_each_open(daemon, await_runs, NULL);
}

void runs_shut_down(struct daemon *daemon)
{
    while (workspaces_each_open(daemon, tell_runs_to_stop, NULL) < 0)
        clock_sleep(10 * MILLISECOND);
    GUARD(&daemon->lock);
    while (daemon->supervisors)
        pthread_cond_wait(&daemon->supervisor_left, &daemon->lock.native);
}

/* If the snapshot fails, a later one settles the run. */
static void end_authorship(const struct run *run)
{
    struct authors *authors = volume_authors(run->workspace->volume);
    if (!run->unsettled) {
        authors_remove(authors, run->number);
        return;
    }
    authors_identify(authors, run->number, NULL, NULL);
    step_snapshot(run->workspace, "auto", &(struct id){""});
}

/* Its ports are free by the time that anybody hears of its end. */
void runs_remove(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct workspace *workspace = run->workspace;
    struct run **at = &workspace->runs;
    while (*at != run)
        at = &(*at)->next;
    *at = run->next;
    end_authorship(run);
    gateway_close(STEAL(run->sandbox.gateway));
    recording_free(STEAL(run->recording));
    workspace->last_used = clock_steady();
    pthread_cond_broadcast(&workspace->run_ended);
}
