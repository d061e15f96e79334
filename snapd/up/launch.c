#include "snapd/up/launch.h"

#include "fs/base/clock.h"
#include "snapd/up/ports.h"

/* Leaves out the options that are about one command, and not about all that the user runs. */
static int apply_common(const struct caller *caller, const struct run_options *given,
                        struct run_options *options)
{
    struct run_options common = *given; /* borrowed */
    common.cwd = NULL;
    common.publish = no_options.publish;
    common.linger = no_options.linger;
    AUTO_RUN_OPTIONS struct run_options earlier = *options;
    *options = no_options;
    return options_merge(&earlier, &common, caller->directory, options, caller->error);
}

/* The user's own settings come last, so a file cannot lift their limits. */
static int choose_options(const struct caller *caller, const struct up_request *request,
                          const struct project *project, const struct service *service,
                          struct run_options *out)
{
    TRY(project_options(project, service ? service->name : NULL, out, caller->error));
    TRY(apply_common(caller, config_options(project->record.config), out));
    TRY(apply_common(caller, request->options, out));
    strings_free(&out->publish);
    out->detach = SOME_FLAG(true);
    out->discard = no_options.discard;
    recording_clear_options(out);
    if (service && !service->is_task)
        return request->for_test ? text_set(&out->timeout, NULL) : 0;
    out->linger = no_options.linger;
    return out->timeout
               ? 0
               : text_set(&out->timeout,
                          phrase("%lld", (long long)(options_timeout(&no_options, false) / SECOND))
                              .text);
}

static int choose_ports(const struct caller *caller, const struct project *project,
                        struct service_launch *launch)
{
    ARRAY_EACH (setting, &project->granting.settings)
        if (setting_is_port(setting) && setting_is_for(setting, launch->service->name) &&
            TRY(project_grants(project, setting)))
            TRY(ports_choose(caller, project, setting, &launch->options.publish));
    return 0;
}

int launch_plan(const struct caller *caller, const struct up_request *request,
                const struct project *project, struct digest setup, struct service_launch *launch)
{
    const struct service *service = launch->service;
    TRY(choose_options(caller, request, project, service, &launch->options));
    if (!request->for_test && !options_host_network(&launch->options))
        TRY(choose_ports(caller, project, launch));
    AUTO_BUF struct buf text = {0};
    AUTO_JSON json_t *definition =
        json_pack("[o, o, o, i, s]", json_strings(&service->command),
                  schema_encode(&run_options_schema, &launch->options, 0),
                  json_bytes(service->ready), service->ready_port, setup.text);
    TRY(definition ? json_encode(definition, &text) : -ENOMEM);
    launch->definition = digest_of(text.data, text.length);
    return 0;
}

static int start(const struct caller *caller, struct run_request request, json_int_t *number)
{
    struct run *run;
    request.ignores_defaults = true;
    TRY(run_begin(caller, &request, &run));
    *number = run->number;
    return run_detach(run);
}

int launch_service(const struct caller *caller, const struct up_request *request,
                   struct service_launch *launch)
{
    const struct service *service = launch->service;
    struct readiness *readiness = &launch->readiness;
    struct run_service role = {.name = service->name,
                               .ready = service->ready,
                               .ready_port = service->ready_port,
                               .ready_timeout_ms =
                                   (service->ready_timeout + MILLISECOND - 1) / MILLISECOND,
                               .rank = service->rank,
                               .definition = launch->definition.text,
                               .is_task = service->is_task,
                               .may_end = service->is_of_image};
    TRY(start(caller,
              (struct run_request){request->workspace, strings_array(&service->command),
                                   .options = &launch->options, .service = &role},
              &readiness->run));
    return roster_note_run(caller->daemon->store, readiness->workspace, service->name,
                           readiness->run);
}

int launch_setup(const struct caller *caller, const struct up_request *request,
                 const struct project *project, struct digest digest, json_int_t *run)
{
    AUTO_RUN_OPTIONS struct run_options options = {0};
    AUTO_STRINGS struct strings command = {0};
    TRY(choose_options(caller, request, project, NULL, &options));
    TRY(setup_command(project, digest, &command));
    return start(caller,
                 (struct run_request){request->workspace, strings_array(&command),
                                      .options = &options,
                                      .service = &(struct run_service){.is_helper = true}},
                 run);
}
