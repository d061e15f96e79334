#include "snapd/status/running.h"

#include "snapd/runs/run_report.h"
#include "snapd/runs/supervise.h"

static int add_service(const struct run *run, json_t *services)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_JSON json_t *ports = json_object();
    TRY(run_record_copy(&run->record, &record) ?: supervise_note_usage(run, &record));
    ARRAY_EACH (published, &record.published)
        TRY(json_put(ports, phrase("%lld", published->port).text,
                     json_integer(published->host_port)));
    return json_push(services,
                     json_pack("{s:o, s:o, s:s, s:O}", "name", run_name_json(run->number), "run",
                               run_name_json(run->number), "state", "running", "ports", ports));
}

static int add_services(struct workspace *workspace, void *services)
{
    for (const struct run *run = workspace->runs; run; run = run->next)
        TRY(run->record.options.detach.value ? add_service(run, services) : 0);
    return 0;
}

int running_describe(const struct caller *caller, const char *name, json_t *result)
{
    AUTO_JSON json_t *listed = NULL, *services = json_array();
    TRY(runs_list(caller, name, &listed));
    TRY(runs_each_workspace(caller, name, add_services, services));
    return json_object_update(result, listed) < 0 ? -ENOMEM
                                                  : json_put(result, "services", STEAL(services));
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
