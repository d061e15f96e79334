/*
 * Everything is checked before anything is stopped or started: the file, the names, trust and the
 * ports. Then the services that are out of date are stopped, the setup runs if it is due, and each
 * service starts as soon as all that it depends on is ready. What has started stays up after a
 * failure, so that it can be examined, and the next `up` goes on from there.
 */
#include "snapd/up/launch.h"

#include "client/proto/wire.h"
#include "snapd/up/states.h"
#include "snapd/workspace/step.h"

struct up_state {
    const struct caller *caller;
    const struct up_request *request;
    struct turn turn;
    struct project project;
    ARRAY(struct service_launch) launches; /* one for each service of the file, in its order */
    struct digest digest;
    bool needs_setup;
    json_int_t setup; /* its run, or 0 */
    struct id before;
    struct strings notices, started;
    const char *failed; /* the service that did, or NULL */
    json_int_t failed_run;
};

static void up_state_release(struct up_state *state)
{
    ARRAY_EACH (launch, &state->launches) {
        if (!launch->is_ready && launch->readiness.run != state->failed_run)
            readiness_hand_over(&launch->readiness);
        readiness_release(&launch->readiness);
        run_options_release(&launch->options);
    }
    ARRAY_FREE(&state->launches);
    strings_free(&state->notices);
    strings_free(&state->started);
    project_release(&state->project);
    turn_release(&state->turn);
}

static void tell(const struct up_state *state, struct phrase text)
{
    if (state->request->tell)
        state->request->tell(state->request->context, text.text);
}

static struct service_launch *find_launch(const struct up_state *state, const char *name)
{
    const struct project_file *file = &state->project.file;
    const struct service *service = project_file_service(file, name);
    return service ? state->launches.items + (service - file->services.items) : NULL;
}

static void want(struct up_state *state, struct service_launch *launch)
{
    if (launch->is_wanted)
        return;
    launch->is_wanted = true;
    ARRAY_EACH (dependency, &launch->service->depends_on)
        want(state, state->launches.items + dependency->index);
}

/* A setup stops every service, and those that were not named must come back too. */
static int want_the_live(struct up_state *state)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(state->caller->daemon, state->turn.workspace, &workspace));
    ARRAY_EACH (launch, &state->launches)
        if (live_service(workspace, launch->service->name))
            want(state, launch);
    return 0;
}

/* An image's command is often only a shell, so tests and agents go without it. */
static bool is_usual(const struct up_request *request, const struct service *service)
{
    return !*request->services && !request->only_setup &&
           !(service->is_of_image && (request->for_test || request->may_lack_file));
}

static int choose_services(struct up_state *state)
{
    const struct up_request *request = state->request;
    const struct project *project = &state->project;
    ARRAY_EACH (service, &project->file.services)
        TRY(ARRAY_PUSH(&state->launches,
                       (struct service_launch){
                           service,
                           .readiness = {state->caller->daemon, .workspace = state->turn.workspace},
                           .is_wanted = is_usual(request, service)}));
    for (char *const *name = request->services; *name; name++) {
        struct service_launch *launch = find_launch(state, *name);
        if (!launch)
            return refuse_service(&project->file, project->record.name, *name,
                                  state->caller->error);
        want(state, launch);
    }
    return state->needs_setup ? want_the_live(state) : 0;
}

static bool matters(const void *context, const struct project_setting *setting)
{
    const struct up_state *state = context;
    const struct service_launch *launch =
        setting->service ? find_launch(state, setting->service) : NULL;
    if (setting_is_port(setting) && (state->request->for_test || !launch))
        return false;
    return !setting->service || (launch && launch->is_wanted);
}

static int refuse_without_file(const struct up_state *state)
{
    const struct project *project = &state->project;
    error_format(state->caller->error, 0, "%s has no " PROJECT_FILE " and no " PROCFILE,
                 project->record.name);
    if (project->granting.exists)
        error_hint(state->caller->error, "its directory has one; snapfs update %s copies it in",
                   project->record.name);
    return -ENOENT;
}

static int plan(struct up_state *state)
{
    const struct caller *caller = state->caller;
    const struct up_request *request = state->request;
    struct project *project = &state->project;
    struct setting_filter filter = {matters, state};
    struct id id;
    TRY(workspace_find_own(caller, request->workspace, &id));
    TRY(turn_take(caller->daemon, id, request->cancellation, &state->turn));
    TRY(project_load(caller, request->workspace, WITH_PROCFILE, project));
    if (!project->file.exists)
        return request->for_test || request->may_lack_file ? 0 : refuse_without_file(state);
    state->needs_setup = TRY(setup_is_due(caller, project, &state->digest, &state->notices)) ||
                         (request->forces_setup && project->file.setup);
    TRY(choose_services(state));
    if (!project->file.setup && !project->file.services.count && !request->may_lack_file)
        TRY(strings_printf(&state->notices, "%s has no setup and no services",
                           project->record.name));
    TRY(project_check_trust(project, &filter, caller->error));
    TRY(project_list_withheld(project, &filter, &state->notices));
    ARRAY_EACH (launch, &state->launches)
        TRY(launch->is_wanted ? launch_plan(caller, request, project, state->digest, launch) : 0);
    return 0;
}

static bool is_outdated(const struct up_state *state, const struct run *run, bool must_follow)
{
    const struct service_launch *launch = find_launch(state, run->record.service.name);
    if (state->needs_setup || !launch)
        return state->needs_setup || !*state->request->services;
    return launch->is_wanted &&
           (strcmp(launch->definition.text, run->record.service.definition ?: "") != 0 ||
            (must_follow && !run->record.follows));
}

/* Adopts the live services that can stay, and lists the others. */
static int review_live(struct up_state *state, struct strings *outdated)
{
    const struct caller *caller = state->caller;
    bool must_follow =
        workspace_find_in_origin(caller, state->request->workspace, &(struct id){""});
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, state->turn.workspace, &workspace));
    for (const struct run *run = workspace->runs; run; run = run->next) {
        const char *name = run->record.service.name;
        struct service_launch *launch = name ? find_launch(state, name) : NULL;
        if (name && is_outdated(state, run, must_follow))
            TRY(strings_add(outdated, name));
        else if (launch)
            launch->readiness.run = run->number;
    }
    return state->request->for_test && (state->needs_setup || state->launches.count)
               ? step_snapshot(workspace, KIND_AUTO, &state->before)
               : 0;
}

static int run_setup(struct up_state *state)
{
    const struct caller *caller = state->caller;
    const struct up_request *request = state->request;
    struct daemon *daemon = caller->daemon;
    AUTO_RUN_RECORD struct run_record record = {0};
    tell(state, phrase("running the setup"));
    TRY(launch_setup(caller, request, &state->project, state->digest, &state->setup));
    int r = run_record_load(daemon->store, state->setup, &record);
    if (r == 0 && request->show && request->cancellation)
        r = run_logs(daemon, &record, request->cancellation, request->show, request->context);
    r = r ?: run_wait(daemon, &record, request->cancellation);
    if (r < 0)
        stop_if_live(daemon, state->turn.workspace, state->setup);
    TRY(r ?: run_record_load(daemon->store, state->setup, &record));
    state->failed_run = state->setup;
    return run_record_succeeded(&record) ? 0 : explain_ending(&record, "the setup", caller->error);
}

static bool may_start(const struct up_state *state, const struct service_launch *launch)
{
    ARRAY_EACH (dependency, &launch->service->depends_on)
        if (!state->launches.items[dependency->index].is_ready)
            return false;
    return true;
}

/* Returns 1 if it is ready. One that was can still fail, while `up` waits for another. */
static int advance(struct up_state *state, struct service_launch *launch)
{
    const char *name = launch->service->name;
    if (!launch->readiness.run) {
        if (!may_start(state, launch))
            return 0;
        tell(state, phrase("starting %s", name));
        TRY(launch_service(state->caller, state->request, launch));
        TRY(strings_add(&state->started, name));
    }
    int r = readiness_check(&launch->readiness, state->caller->error);
    launch->is_ready = r > 0;
    if (r == -ESERVICE) {
        state->failed = name;
        state->failed_run = launch->readiness.run;
    }
    return r;
}

static int start_services(struct up_state *state)
{
    for (;;) {
        bool all_are_ready = true;
        ARRAY_EACH (launch, &state->launches)
            if (launch->is_wanted && !TRY(advance(state, launch)))
                all_are_ready = false;
        if (all_are_ready)
            return 0;
        TRY(pause_briefly(state->caller->daemon, state->request->cancellation));
    }
}

static int perform(struct up_state *state)
{
    AUTO_STRINGS struct strings outdated = {0}, stopped = {0};
    if (!state->project.file.exists)
        return 0;
    TRY(review_live(state, &outdated));
    TRY(down_in_turn(state->caller->daemon, state->turn.workspace, &outdated, &stopped));
    TRY(state->needs_setup ? run_setup(state) : 0);
    return start_services(state);
}

static json_t *describe_failure(const struct up_state *state)
{
    const struct error *error = state->caller->error;
    AUTO_BUF struct buf log = {0};
    if (log_tail(state->caller->daemon, state->failed_run, &log) < 0)
        return NULL;
    return json_pack("{s:s?, s:o, s:o, s:o, s:o}", "service", state->failed, "run",
                     run_name_json(state->failed_run), "message", json_bytes(error->message),
                     "hint", json_bytes(error->hint), "log",
                     json_stringn_nocheck(buf_text(&log), log.length));
}

int up(const struct caller *caller, const struct up_request *request, json_t **out)
{
    AUTO(up_state_release) struct up_state state = {caller, .request = request};
    AUTO_STATES struct service_states services = {0};
    TRY(plan(&state));
    int r = perform(&state);
    TRY(r == -ESERVICE ? 0 : r);
    TRY(states_list(caller->daemon, state.turn.workspace, &state.project.file, &services));
    ARRAY_EACH (each, &services)
        if (state.failed && strcmp(each->name, state.failed) == 0)
            each->state = "failed"; /* also if it was stopped for being too slow */
    *out = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "workspace", state.project.record.name,
                     "services", states_json(&services), "started", json_strings(&state.started),
                     "setup", run_name_json(state.setup), "before", id_as_ref(state.before),
                     "notices", json_strings(&state.notices), "failure",
                     r < 0 ? describe_failure(&state) : json_null());
    return store_sync(caller->daemon->store);
}

/* The fork is about to be removed, and an error has no room for more of the log. */
static int add_last_line(const struct up_state *state)
{
    struct error *error = state->caller->error;
    struct phrase what = phrase("%s", error->message);
    AUTO_BUF struct buf log = {0};
    TRY(log_tail(state->caller->daemon, state->failed_run, &log));
    while (log.length && log.data[log.length - 1] == '\n')
        buf_resize(&log, log.length - 1);
    const char *newline = strrchr(buf_text(&log), '\n');
    return FAIL_HINT(error, -ESERVICE, "--no-services leaves the setup and the services out",
                     "%s (r%lld)%s%s", what.text, state->failed_run, log.length ? ": " : "",
                     newline ? newline + 1 : buf_text(&log));
}

static bool is_interrupted(void *client)
{
    return *(int *)client && wire_is_interrupted(*(int *)client);
}

/* A file that is wrong in one snapshot is that snapshot's failure, and not the request's. */
int up_for_test(const struct caller *caller, const char *fork, const struct up_request *given)
{
    struct up_request request = *given;
    struct caller user = *caller;
    request.workspace = fork;
    request.services = (char *[]){NULL};
    request.for_test = true;
    request.cancellation = &(struct cancellation){is_interrupted, &request.client};
    user.environment = request.environment ?: caller->environment;
    AUTO(up_state_release) struct up_state state = {&user, .request = &request};
    int r = plan(&state) ?: perform(&state);
    if (r == -ECANCELED)
        return FAIL(caller->error, r, "interrupted while the services were starting");
    return r == -ESERVICE ? add_last_line(&state) : state.project.file_is_wrong ? -ESERVICE : r;
}
