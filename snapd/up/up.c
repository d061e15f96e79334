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

struct rise {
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

static void rise_release(struct rise *rise)
{
    ARRAY_EACH (launch, &rise->launches) {
        if (!launch->is_ready && launch->readiness.run != rise->failed_run)
            readiness_hand_over(&launch->readiness);
        readiness_release(&launch->readiness);
        run_options_release(&launch->options);
    }
    ARRAY_FREE(&rise->launches);
    strings_free(&rise->notices);
    strings_free(&rise->started);
    project_release(&rise->project);
    turn_release(&rise->turn);
}

static void tell(const struct rise *rise, struct phrase text)
{
    if (rise->request->tell)
        rise->request->tell(rise->request->context, text.text);
}

static struct service_launch *find_launch(const struct rise *rise, const char *name)
{
    const struct project_file *file = &rise->project.file;
    const struct service *service = project_file_service(file, name);
    return service ? rise->launches.items + (service - file->services.items) : NULL;
}

static void want(struct rise *rise, struct service_launch *launch)
{
    if (launch->is_wanted)
        return;
    launch->is_wanted = true;
    ARRAY_EACH (dependency, &launch->service->depends_on)
        want(rise, rise->launches.items + dependency->index);
}

/* A setup stops every service, and those that were not named must come back too. */
static int want_the_live(struct rise *rise)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(rise->caller->daemon, rise->turn.workspace, &workspace));
    ARRAY_EACH (launch, &rise->launches)
        if (live_service(workspace, launch->service->name))
            want(rise, launch);
    return 0;
}

/* An image's command is often only a shell, so tests and agents go without it. */
static bool is_usual(const struct up_request *request, const struct service *service)
{
    return !*request->services && !request->only_setup &&
           !(service->is_of_image && (request->for_test || request->may_lack_file));
}

static int choose_services(struct rise *rise)
{
    const struct up_request *request = rise->request;
    const struct project *project = &rise->project;
    ARRAY_EACH (service, &project->file.services)
        TRY(ARRAY_PUSH(&rise->launches,
                       (struct service_launch){
                           service,
                           .readiness = {rise->caller->daemon, .workspace = rise->turn.workspace},
                           .is_wanted = is_usual(request, service)}));
    for (char *const *name = request->services; *name; name++) {
        struct service_launch *launch = find_launch(rise, *name);
        if (!launch)
            return refuse_service(&project->file, project->record.name, *name, rise->caller->error);
        want(rise, launch);
    }
    return rise->needs_setup ? want_the_live(rise) : 0;
}

static bool matters(const void *context, const struct project_setting *setting)
{
    const struct rise *rise = context;
    const struct service_launch *launch =
        setting->service ? find_launch(rise, setting->service) : NULL;
    if (setting_is_port(setting) && (rise->request->for_test || !launch))
        return false;
    return !setting->service || (launch && launch->is_wanted);
}

static int refuse_without_file(const struct rise *rise)
{
    const struct project *project = &rise->project;
    error_format(rise->caller->error, 0, "%s has no " PROJECT_FILE " and no " PROCFILE,
                 project->record.name);
    if (project->granting.exists)
        error_hint(rise->caller->error, "its directory has one; snapfs update %s copies it in",
                   project->record.name);
    return -ENOENT;
}

static int plan(struct rise *rise)
{
    const struct caller *caller = rise->caller;
    const struct up_request *request = rise->request;
    struct project *project = &rise->project;
    struct setting_filter filter = {matters, rise};
    struct id id;
    TRY(workspace_find_own(caller, request->workspace, &id));
    TRY(turn_take(caller->daemon, id, request->cancellation, &rise->turn));
    TRY(project_load(caller, request->workspace, WITH_PROCFILE, project));
    if (!project->file.exists)
        return request->for_test || request->may_lack_file ? 0 : refuse_without_file(rise);
    rise->needs_setup = TRY(setup_is_due(caller, project, &rise->digest, &rise->notices)) ||
                        (request->forces_setup && project->file.setup);
    TRY(choose_services(rise));
    if (!project->file.setup && !project->file.services.count && !request->may_lack_file)
        TRY(strings_printf(&rise->notices, "%s has no setup and no services",
                           project->record.name));
    TRY(project_check_trust(project, &filter, caller->error));
    TRY(project_list_withheld(project, &filter, &rise->notices));
    ARRAY_EACH (launch, &rise->launches)
        TRY(launch->is_wanted ? launch_plan(caller, request, project, rise->digest, launch) : 0);
    return 0;
}

static bool is_outdated(const struct rise *rise, const struct run *run, bool must_follow)
{
    const struct service_launch *launch = find_launch(rise, run->record.service.name);
    if (rise->needs_setup || !launch)
        return rise->needs_setup || !*rise->request->services;
    return launch->is_wanted &&
           (strcmp(launch->definition.text, run->record.service.definition ?: "") != 0 ||
            (must_follow && !run->record.follows));
}

/* Adopts the live services that can stay, and lists the others. */
static int review_live(struct rise *rise, struct strings *outdated)
{
    const struct caller *caller = rise->caller;
    bool must_follow = workspace_find_in_origin(caller, rise->request->workspace, &(struct id){""});
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(caller->daemon, rise->turn.workspace, &workspace));
    for (const struct run *run = workspace->runs; run; run = run->next) {
        const char *name = run->record.service.name;
        struct service_launch *launch = name ? find_launch(rise, name) : NULL;
        if (name && is_outdated(rise, run, must_follow))
            TRY(strings_add(outdated, name));
        else if (launch)
            launch->readiness.run = run->number;
    }
    return rise->request->for_test && (rise->needs_setup || rise->launches.count)
               ? step_snapshot(workspace, KIND_AUTO, &rise->before)
               : 0;
}

static int run_setup(struct rise *rise)
{
    const struct caller *caller = rise->caller;
    const struct up_request *request = rise->request;
    struct daemon *daemon = caller->daemon;
    AUTO_RUN_RECORD struct run_record record = {0};
    tell(rise, phrase("running the setup"));
    TRY(launch_setup(caller, request, &rise->project, rise->digest, &rise->setup));
    int r = run_record_load(daemon->store, rise->setup, &record);
    if (r == 0 && request->show && request->cancellation)
        r = service_logs(daemon, &record, request->cancellation, request->show, request->context);
    r = r ?: service_wait(daemon, &record, request->cancellation);
    if (r < 0)
        stop_if_live(daemon, rise->turn.workspace, rise->setup);
    TRY(r ?: run_record_load(daemon->store, rise->setup, &record));
    rise->failed_run = rise->setup;
    return record.exit.is_set && !record.exit.value
               ? 0
               : explain_ending(&record, "the setup", caller->error);
}

static bool may_start(const struct rise *rise, const struct service_launch *launch)
{
    ARRAY_EACH (dependency, &launch->service->depends_on)
        if (!rise->launches.items[dependency->index].is_ready)
            return false;
    return true;
}

/* Returns 1 if it is ready. One that was can still fail, while `up` waits for another. */
static int advance(struct rise *rise, struct service_launch *launch)
{
    const char *name = launch->service->name;
    if (!launch->readiness.run) {
        if (!may_start(rise, launch))
            return 0;
        tell(rise, phrase("starting %s", name));
        TRY(launch_service(rise->caller, rise->request, launch));
        TRY(strings_add(&rise->started, name));
    }
    int r = readiness_check(&launch->readiness, rise->caller->error);
    launch->is_ready = r > 0;
    if (r == -ESERVICE) {
        rise->failed = name;
        rise->failed_run = launch->readiness.run;
    }
    return r;
}

static int start_services(struct rise *rise)
{
    for (;;) {
        bool all_are_ready = true;
        ARRAY_EACH (launch, &rise->launches)
            if (launch->is_wanted && !TRY(advance(rise, launch)))
                all_are_ready = false;
        if (all_are_ready)
            return 0;
        TRY(pause_briefly(rise->caller->daemon, rise->request->cancellation));
    }
}

static int perform(struct rise *rise)
{
    AUTO_STRINGS struct strings outdated = {0}, stopped = {0};
    if (!rise->project.file.exists)
        return 0;
    TRY(review_live(rise, &outdated));
    TRY(down_in_turn(rise->caller->daemon, rise->turn.workspace, &outdated, &stopped));
    TRY(rise->needs_setup ? run_setup(rise) : 0);
    return start_services(rise);
}

static json_t *describe_failure(const struct rise *rise)
{
    const struct error *error = rise->caller->error;
    AUTO_BUF struct buf log = {0};
    if (log_tail(rise->caller->daemon, rise->failed_run, &log) < 0)
        return NULL;
    return json_pack("{s:s?, s:o, s:o, s:o, s:o}", "service", rise->failed, "run",
                     run_name_json(rise->failed_run), "message", json_bytes(error->message), "hint",
                     json_bytes(error->hint), "log",
                     json_stringn_nocheck(buf_text(&log), log.length));
}

int up(const struct caller *caller, const struct up_request *request, json_t **out)
{
    AUTO(rise_release) struct rise rise = {caller, .request = request};
    AUTO_STATES struct service_states services = {0};
    TRY(plan(&rise));
    int r = perform(&rise);
    TRY(r == -ESERVICE ? 0 : r);
    TRY(states_list(caller->daemon, rise.turn.workspace, &rise.project.file, &services));
    ARRAY_EACH (each, &services)
        if (rise.failed && strcmp(each->name, rise.failed) == 0)
            each->state = "failed"; /* also if it was stopped for being too slow */
    *out = json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "workspace", rise.project.record.name,
                     "services", states_json(&services), "started", json_strings(&rise.started),
                     "setup", run_name_json(rise.setup), "before", id_as_ref(rise.before),
                     "notices", json_strings(&rise.notices), "failure",
                     r < 0 ? describe_failure(&rise) : json_null());
    return store_sync(caller->daemon->store);
}

/* The fork is about to be removed, and an error has no room for more of the log. */
static int add_last_line(const struct rise *rise)
{
    struct error *error = rise->caller->error;
    struct phrase what = phrase("%s", error->message);
    AUTO_BUF struct buf log = {0};
    TRY(log_tail(rise->caller->daemon, rise->failed_run, &log));
    while (log.length && log.data[log.length - 1] == '\n')
        buf_resize(&log, log.length - 1);
    const char *newline = strrchr(buf_text(&log), '\n');
    return FAIL_HINT(error, -ESERVICE, "--no-services leaves the setup and the services out",
                     "%s (r%lld)%s%s", what.text, rise->failed_run, log.length ? ": " : "",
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
    AUTO(rise_release) struct rise rise = {&user, .request = &request};
    int r = plan(&rise) ?: perform(&rise);
    if (r == -ECANCELED)
        return FAIL(caller->error, r, "interrupted while the services were starting");
    return r == -ESERVICE ? add_last_line(&rise) : rise.project.file_is_wrong ? -ESERVICE : r;
}
