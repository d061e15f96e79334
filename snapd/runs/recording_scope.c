#include "snapd/runs/recording_scope.h"

#include "snapd/runs/discard.h"
#include "snapd/runs/service_output.h"
#include "snapd/sandbox/trapped_call.h"

bool launch_is_exact(const struct launch *launch)
{
    const struct run_options *options = &launch->options;
    return recording_is_wanted(options) && !options->parallel.value &&
           !(launch->request->replay_of && launch->request->other_files);
}

void launch_tell(const struct launch *launch, struct phrase text)
{
    if (launch->request->tell)
        launch->request->tell(launch->request->tell_context, text.text);
}

static const struct run *find_services(const struct workspace *workspace, bool only_recorded)
{
    const struct run *run = workspace->runs;
    while (run && !run->record.services.count && (only_recorded || !run->record.service.name))
        run = run->next;
    return run;
}

static int move_to_fork(struct launch *launch)
{
    struct phrase home = phrase("%s", launch->name.data);
    TRY(discard_fork(launch->caller, NULL, &launch->name));
    launch->owns_fork = launch->keeps_failed_fork = true;
    launch->options.discard = SOME_FLAG(true);
    launch_tell(launch, phrase("%s's services are up, so this is recorded with copies of them, in "
                               "the fork %s; its changes stay there",
                               home.text, launch->name.data));
    return 0;
}

int recording_scope_open_workspace(struct launch *launch, struct workspace **out)
{
    const struct run_service *service = launch->request->service;
    const struct run *other;
    TRY(workspace_open(launch->caller, launch->name.data, out));
    if (service && (service->name || service->is_helper) && (other = find_services(*out, true)))
        return FAIL_HINT(launch->caller->error, -EBUSY, "wait for it, or kill it",
                         "r%lld is being recorded with the services of %s", other->number,
                         launch->name.data);
    if (!launch->services.count || !find_services(*out, false))
        return 0;
    workspace_close(STEAL(*out));
    return move_to_fork(launch) ?: workspace_open(launch->caller, launch->name.data, out);
}

void recording_scope_plan(struct launch *launch)
{
    const struct run_options *options = &launch->options;
    struct sandbox_spec *spec = &launch->spec;
    bool leads_out = options->allow.count || spec->gateway.api;
    spec->winds_down = launch->services.count && !spec->linger;
    spec->awaits_exec &= !launch->services.count;
    if (launch->plan.is_sealed) {
        launch->logs_network = true;
        spec->gateway.is_sealed = trapped_calls_work();
        spec->gateway.api = NULL;
    }
    if (launch->request->replay_of)
        return;
    spec->view.traps_marked_calls = launch->logs_network =
        launch_is_exact(launch) && leads_out && !options_host_network(options);
    if (launch_is_exact(launch) && options_host_network(options))
        launch_tell(launch, phrase("what comes over --net host is not recorded, so this will not "
                                   "be exact; what comes from --allow is"));
    if (launch_is_exact(launch) && options->publish.count)
        launch_tell(launch, phrase("requests to a published port are not recorded, so this will "
                                   "not be exact"));
    if (options->parallel.value && (leads_out || options_host_network(options)))
        launch_tell(launch, phrase("--parallel does not record what comes from the network"));
}

static int note_gap(struct run_record *record, bool applies, const char *name)
{
    struct run_recording *recording = &record->recording;
    recording->exact &= !applies;
    return applies && recording->uncontrolled
               ? json_push(recording->uncontrolled, json_string(name))
               : 0;
}

int recording_scope_note_end(struct run *run)
{
    struct run_record *record = &run->record;
    service_output_store(run); /* the recording is whole without it */
    if (record->recording.logs_network)
        TRY(gateway_set_environment(run->sandbox.gateway, &record->variables));
    return note_gap(record, record->with_services, "services")
               ?: note_gap(record, run_has_unlogged_network(record), "network");
}
