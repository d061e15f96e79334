/* The first stage of a run: checking the request, and choosing its options and its workspace. */
#include "snapd/project/project.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/stages.h"

static int merge_options(struct launch *launch, const struct run_options *defaults,
                         const char *directory)
{
    const struct run_request *request = launch->request;
    const char *profile = request->options->profile ?: defaults->profile;
    struct error *error = launch->caller->error;
    if (!profile || !*profile)
        return options_merge(defaults, request->options, directory, &launch->options, error);
    TRY(agent_open(profile, request->host_variables ?: launch->caller->environment, &launch->agent,
                   error));
    return agent_merge_options(launch->agent, defaults, request->options, directory,
                               &launch->options, error);
}

static int apply_defaults(struct launch *launch)
{
    const struct caller *caller = launch->caller;
    const struct run_request *request = launch->request;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_RUN_OPTIONS struct run_options defaults = {0};
    if (!request->ignores_defaults)
        TRY(project_run_defaults(caller, request->workspace, request->at, &defaults,
                                 &launch->file_problem));
    TRY(workspace_open(caller, request->workspace, &workspace));
    TRY(buf_printf(&launch->name, "%s", workspace->record.name));
    return merge_options(launch, &defaults, caller->directory);
}

/* A run on a fork of a ref is supervised until it ends, and leaves nothing behind. */
static int apply_options_for_ref(struct launch *launch)
{
    struct run_options *options = &launch->options;
    TRY(merge_options(launch, &no_options, NULL));
    options->detach = options->linger = (struct optional_flag){0};
    options->discard = SOME_FLAG(true);
    return buf_printf(&launch->name, "%s", launch->request->workspace);
}

int run_validate(struct launch *launch)
{
    const struct run_request *request = launch->request;
    if (!*request->command)
        return FAIL_HINT(launch->caller->error, -EINVAL, "give it after --",
                         "there is no command to run");
    TRY(request->ref ? apply_options_for_ref(launch) : apply_defaults(launch));
    if (request->at) {
        launch->options.discard = SOME_FLAG(true);
        launch->options.linger = SOME_FLAG(false);
    }
    if (launch->options.discard.value) {
        TRY(discard_fork(launch->caller, request->ref ?: request->at, &launch->name));
        launch->owns_fork = true;
    }
    TRY(request->services ? recorded_services_copy(request->services, &launch->services) : 0);
    return request->start_services ? request->start_services(launch) : 0;
}
