/* The live runs of a workspace, or of the whole store, taken together. */
#include "fs/base/clock.h"
#include "snapd/runs/run.h"

struct run *runs_find(const struct workspace *workspace, json_int_t number)
{
    ASSERT(holds_mutex(&workspace->lock));
    struct run *run = workspace->runs;
    while (run && run->number != number)
        run = run->next;
    return run;
}

struct run *run_open_live(struct daemon *daemon, const struct run_record *record,
                          struct workspace **workspace)
{
    AUTO_WORKSPACE struct workspace *opened = NULL;
    struct run *run = workspace_open_id(daemon, record->workspace, &opened) < 0
                          ? NULL
                          : runs_find(opened, record->number);
    *workspace = run ? STEAL(opened) : NULL;
    return run;
}

struct fork_search {
    struct id source;
    int (*visit)(struct workspace *fork, void *context);
    void *context;
};

static int visit_if_discard_fork(struct workspace *workspace, void *context)
{
    const struct fork_search *search = context;
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (run->on_discard_fork && run->discards &&
            id_equal(workspace->record.parent, search->source))
            return search->visit(workspace, search->context);
    return 0;
}

int runs_each_workspace(const struct caller *caller, const char *name,
                        int (*visit)(struct workspace *workspace, void *context), void *context)
{
    struct fork_search search = {.visit = visit, .context = context};
    {
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        TRY(workspace_open(caller, name, &workspace));
        search.source = workspace->id;
        TRY(visit(workspace, context));
    }
    return workspaces_each_open(caller->daemon, visit_if_discard_fork, &search);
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

/* All runs are signalled first, so that their grace periods overlap. */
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
