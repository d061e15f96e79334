/* A run from its request to its report. stages.h says what each stage does. */
#include "snapd/runs/run.h"

#include "client/proto/wire.h"
#include "fs/base/io.h"
#include "snapd/runs/attach.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/stages.h"

static void launch_release(struct launch *launch)
{
    plan_release(&launch->plan);
    workspace_closep(&launch->workspace);
    if (launch->owns_fork)
        discard_workspace(launch->caller->daemon, launch->name.data);
    agent_free(launch->agent);
    recorded_services_free(&launch->services);
    buf_free(&launch->name);
    buf_free(&launch->file_problem);
    run_options_release(&launch->options);
}

/* A client that has gone is noticed when the run is supervised. */
static void announce(const struct run *run, struct run_client client)
{
    wire_send_message(client.socket,
                      json_pack("{s:{s:o, s:i}}", "started", "run", run_name_json(run->number),
                                "pid", run->sandbox.pid));
}

/* A run that leaves no record is reported by its exit status alone. */
static int report_forgotten(struct outcome outcome, json_t **report)
{
    *report = json_pack("{s:n, s:o}", "run", "exit",
                        outcome.ending == ENDED_EXIT ? json_integer(outcome.code) : json_null());
    return *report ? 0 : -ENOMEM;
}

int run_execute(const struct caller *caller, const struct run_request *request,
                struct run_client client, json_t **report)
{
    struct daemon *daemon = caller->daemon;
    AUTO(launch_release) struct launch launch = {.caller = caller, .request = request};
    struct run *run;
    TRY(run_validate(&launch));
    TRY(run_plan(&launch));
    TRY(run_start(&launch, &run));

    if (request->announces)
        announce(run, client);
    json_int_t number = run->number;
    unsigned parts = client.captures ? REPORT_OUTPUT : 0;
    if (run->detached) {
        /* The report is made before the run can end. The sync keeps its id from being reused. */
        int r = run_report(daemon, number, parts, report);
        return run_detach(run) ?: r ?: store_sync(daemon->store);
    }
    if (request->attachable)
        return run_detach_attached(run, client, request->terminal)
                   ?: run_report(daemon, number, parts, report);

    AUTO_BUF struct buf unsent = {0};
    run->transcript.failed |= request->fleeting; /* so that nothing is written to it */
    run_supervise(run, client, &unsent);
    struct outcome outcome = run->outcome;
    bool forgotten = request->fleeting && run_forget(run);
    int r = forgotten ? 0 : run_finish(run, caller->error);
    if (write_all(client.socket, unsent.data, unsent.length) < 0)
        return -ECONNRESET;
    return forgotten ? report_forgotten(outcome, report) : r ?: run_report(daemon, number, parts, report);
}

int run_begin(const struct caller *caller, const struct run_request *request, struct run **out)
{
    AUTO(launch_release) struct launch launch = {.caller = caller, .request = request};
    return run_validate(&launch) ?: run_plan(&launch) ?: run_start(&launch, out);
}
