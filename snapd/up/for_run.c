/*
 * An exact recording has its services in its own sandbox, under its tracer. So it gets their
 * grants, and they get its limits. Any other run on a throwaway fork has them started there as `up`
 * does.
 */
#include "snapd/up/for_run.h"

#include "fs/base/clock.h"
#include "snapd/runs/recording_scope.h"
#include "snapd/sandbox/environment.h"
#include "snapd/up/launch.h"

static int add_missing(struct strings *list, const struct strings *more)
{
    ARRAY_EACH (item, more)
        TRY(strings_add_once(list, *item));
    return 0;
}

static int add_grants(struct run_options *run, const struct run_options *service)
{
    TRY(add_missing(&run->allow, &service->allow) ?: add_missing(&run->ro, &service->ro));
    TRY(add_missing(&run->device, &service->device));
    TRY(add_missing(&run->secret, &service->secret));
    TRY(add_missing(&run->scratch, &service->scratch));
    run->nested = service->nested.value ? service->nested : run->nested;
    ARRAY_EACH (variable, &service->env)
        if (!strchr(*variable, '=') && !strings_contain(&run->env, *variable) &&
            !environment_get(strings_array(&run->env), *variable))
            TRY(strings_add(&run->env, *variable));
    return 0;
}

static bool can_share_sandbox(const struct run_options *run, const struct run_options *service)
{
    return options_host_network(run) == options_host_network(service) &&
           strcmp(run->user ?: "", service->user ?: "") == 0 &&
           strcmp(run->profile ?: "", service->profile ?: "") == 0;
}

static int describe(const struct service_launch *planned, const struct run_options *run,
                    struct recorded_service *out)
{
    const struct service *service = planned->service;
    bool has_check = !service->is_task && (service->ready || service->ready_port);
    int64_t timeout = service->is_task ? options_timeout(&planned->options, false)
                      : has_check      ? service->ready_timeout
                                       : 0;
    out->ready_port = service->ready_port;
    out->ready_timeout_ms = (timeout + MILLISECOND - 1) / MILLISECOND;
    out->is_task = service->is_task;
    out->lingers = planned->options.linger.value;
    TRY(text_set(&out->name, service->name) ?: text_set(&out->cwd, planned->options.cwd));
    TRY(strings_add_all(&out->command, &service->command));
    TRY(has_check && service->ready ? readiness_probe_command(service->ready, &out->probe) : 0);
    ARRAY_EACH (dependency, &service->depends_on)
        TRY(strings_add(&out->depends_on, dependency->name));
    ARRAY_EACH (variable, &planned->options.env)
        if (strchr(*variable, '=') && !strings_contain(&run->env, *variable))
            TRY(strings_add(&out->env, *variable));
    return 0;
}

static void service_launch_release(struct service_launch *launch)
{
    run_options_release(&launch->options);
}

/* Returns 0, and leaves the launch as it was, if a service needs a sandbox of its own. */
static int plan_services(struct launch *launch, const struct up_request *request,
                         const struct project *project)
{
    AUTO_RUN_OPTIONS struct run_options options = {0};
    TRY(schema_copy(&run_options_schema, &launch->options, &options));
    ARRAY_EACH (service, &project->file.services) {
        AUTO(service_launch_release) struct service_launch planned = {.service = service};
        TRY(launch_plan(launch->caller, request, project, (struct digest){""}, &planned));
        if (!can_share_sandbox(&options, &planned.options)) {
            launch_tell(launch, phrase("%s has its own user, net or profile, so the services "
                                       "cannot be recorded",
                                       service->name));
            recorded_services_free(&launch->services);
            return 0;
        }
        TRY(ARRAY_PUSH(&launch->services, (struct recorded_service){0}));
        TRY(describe(&planned, &launch->options, ARRAY_TOP(&launch->services)));
        TRY(add_grants(&options, &planned.options));
    }
    run_options_release(&launch->options);
    return schema_copy(&run_options_schema, &options, &launch->options) ?: 1;
}

static bool is_no_port(const void *context, const struct project_setting *setting)
{
    (void)context;
    return !setting_is_port(setting);
}

/* Returns 1 if the run has services to record. What is wrong with the file is left to others. */
static int record_services(struct launch *launch, struct up_request *request)
{
    AUTO_PROJECT struct project project = {0};
    struct caller quiet = *launch->caller;
    quiet.error = &(struct error){0};
    int r = project_load(&quiet, launch->name.data, WITH_PROCFILE, &project);
    if (r < 0 || !project.file.services.count)
        return r == -ENOMEM ? r : 0;
    if (launch->options.parallel.value)
        launch_tell(launch, phrase("--parallel does not record the project's services"));
    if (!launch_is_exact(launch))
        return 0;
    TRY(project_check_trust(&project, &(struct setting_filter){is_no_port, NULL},
                            launch->caller->error));
    return plan_services(launch, request, &project);
}

static int leave_live_services(struct launch *launch)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    return recording_scope_open_workspace(launch, &workspace);
}

int up_for_run(struct launch *launch)
{
    struct up_request request = *(const struct up_request *)launch->request->services_context;
    request.for_test = true;
    if (recording_is_wanted(&launch->options))
        request.only_setup = TRY(record_services(launch, &request));
    if (request.only_setup)
        TRY(leave_live_services(launch));
    else if (!launch->owns_fork || request.only_if_recorded)
        return 0;
    return up_for_test(launch->caller, launch->name.data, &request);
}
