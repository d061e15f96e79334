#include "snapd/status/running.h"

#include "snapd/runs/run_report.h"
#include "snapd/up/states.h"

/* Those that the user started by hand. */
static int add_services(struct workspace *workspace, void *services)
{
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (run->record.options.detach.value && !run->record.service.name &&
            !run->record.service.is_helper)
            TRY(states_add_run(run, services));
    return 0;
}

int running_describe(const struct caller *caller, const char *name, json_t *result)
{
    AUTO_JSON json_t *listed = NULL;
    AUTO_STATES struct service_states services = {0};
    TRY(runs_list(caller, name, &listed));
    TRY(states_describe(caller, name, &services));
    TRY(runs_each_workspace(caller, name, add_services, &services));
    return json_object_update(result, listed) < 0
               ? -ENOMEM
               : json_put(result, "services", states_json(&services));
}

static int add_runs(struct workspace *workspace, void *context)
{
    struct running_list *list = context;
    for (const struct run *run = workspace->runs; run; run = run->next)
        TRY(ARRAY_PUSH(list, (struct running){workspace->id, run->number}));
    return 0;
}

static int oldest_first(const void *a, const void *b)
{
    const struct running *left = a, *right = b;
    return compare_u64((uint64_t)left->number, (uint64_t)right->number);
}

int running_list(struct daemon *daemon, struct running_list *out)
{
    TRY(workspaces_each_open(daemon, add_runs, out));
    ARRAY_SORT(out, oldest_first);
    return 0;
}

json_t *running_names(const struct running_list *list, struct id workspace)
{
    AUTO_JSON json_t *names = json_array();
    ARRAY_EACH (run, list)
        if (id_equal(run->workspace, workspace) && json_push(names, run_name_json(run->number)) < 0)
            return NULL;
    return STEAL(names);
}
