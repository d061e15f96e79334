/*
 * The third stage of a run. Under the workspace's lock, the workspace is snapshotted and mounted,
 * and the run's record is written; only then is the sandbox started. So a daemon that dies at any
 * point leaves either no trace, or a record that the next daemon closes as lost.
 */
#include "fs/base/clock.h"
#include "fs/base/random.h"
#include "fs/fuse/handover.h"
#include "snapd/runs/annex.h"
#include "snapd/runs/attach.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/runs/framing.h"
#include "snapd/runs/image_users.h"
#include "snapd/runs/mounts.h"
#include "snapd/runs/recorded_variables.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/stages.h"
#include "snapd/runs/standby.h"
#include "snapd/runs/supervise.h"
#include "snapd/watch/watch.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/step.h"

#include <sys/eventfd.h>

static int prepare_tree(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    const struct launch *launch = context;
    return plan_prepare(&launch->plan, tree, launch->caller->error);
}

static int prepare_recording(const struct launch *launch, struct recording **out)
{
    const struct run_request *request = launch->request;
    struct error *error = launch->caller->error;
    if (!recording_is_wanted(&launch->options))
        return 0;
    return request->replay_of ? recording_load(launch->caller->daemon, request->replay_of,
                                               request->other_files, out, error)
                              : recording_new(launch->options.seed,
                                              launch->options.parallel.value ? RECORD_PARALLEL
                                              : request->chaos               ? RECORD_CHAOS
                                                                             : RECORD_EXACT,
                                              out, error);
}

DEFINE_CLEANUP(struct run, run_free)

static struct run *run_new(struct launch *launch)
{
    struct run *run = malloc(sizeof(*run));
    if (!run)
        return NULL;
    *run = (struct run){.workspace = launch->workspace,
                        .detached = launch->options.detach.value,
                        .discards = launch->owns_fork,
                        .keeps_failed_fork = launch->keeps_failed_fork,
                        .on_discard_fork = launch->owns_fork && !launch->request->ref,
                        .secrets = launch->plan.secrets,
                        .attach_event = -1,
                        .agent = STEAL(launch->agent),
                        .sandbox = SANDBOX_INIT,
                        .open = {true, true}};
    launch->plan.secrets = (struct strings){0};
    workspace_hold(run->workspace);
    return run;
}

static struct run_limits describe_limits(const struct launch *launch)
{
    const uint64_t *of = launch->plan.limits.of;
    return (struct run_limits){.timeout_ms = (launch->spec.timeout + MILLISECOND - 1) / MILLISECOND,
                               .memory = (json_int_t)of[CONTROL_MEMORY],
                               .pids = (json_int_t)of[CONTROL_PIDS],
                               .cpus = (double)of[CONTROL_CPU] / 1000,
                               .disk = (json_int_t)launch->disk,
                               .output =
                                   SOME_NUMBER((json_int_t)options_keep_output(&launch->options))};
}

/* A replay could not repeat changes that came from outside. */
static bool should_follow(const struct launch *launch, const struct run *run)
{
    const struct run_request *request = launch->request;
    return !run->recording && !request->ref &&
           (request->follows ||
            workspace_find_in_origin(launch->caller, request->workspace, &(struct id){""}));
}

static int fill_record(const struct launch *launch, struct id before, struct run *run)
{
    const struct sandbox_spec *spec = &launch->spec;
    const struct plan *plan = &launch->plan;
    struct run_record *record = &run->record;
    *record = (struct run_record){.workspace = run->workspace->id,
                                  .before = before,
                                  .limits = describe_limits(launch),
                                  .merges_errors = spec->merges_errors,
                                  .attachable = launch->request->attachable,
                                  .started = clock_wall(),
                                  .began = run->workspace->record.steps,
                                  .replay_of = launch->request->replay_of,
                                  .reason = "running"};
    if (spec->terminal.wanted)
        record->terminal = (struct run_terminal){SOME_NUMBER(spec->terminal.rows),
                                                 SOME_NUMBER(spec->terminal.columns)};
    if (run->recording)
        record->recording.seed = SOME_NUMBER(run->recording->seed);
    TRY(strings_add_array(&record->command, (const char *const *)spec->argv));
    TRY(text_set(&record->cwd, plan->directory.data));
    record->follows = should_follow(launch, run);
    record->with_services =
        launch->request->start_services && launch->owns_fork && run->workspace->runs;
    record->recording.logs_network = launch->logs_network;
    TRY(recorded_services_copy(&launch->services, &record->services));
    if (launch->request->service)
        TRY(schema_copy(&run_service_schema, launch->request->service, &record->service));
    TRY(text_set(&record->file_problem, launch->file_problem.data));
    TRY(text_set(&record->client, launch->caller->client));
    TRY(schema_copy(&run_options_schema, &launch->options, &record->options));
    TRY(strings_add_all(&record->environment, &plan->consulted));
    TRY(strings_add_all(&record->git_environment, &plan->git.recorded));
    if (run->recording)
        TRY(recorded_variables_list(plan, &record->variables));
    TRY(secrets_add_digests(&run->secrets, &record->token_digests));
    return secrets_mask_record(&run->secrets, record);
}

/* This gives the run its number. */
static int store_record(struct run *run)
{
    struct daemon *daemon = run->workspace->daemon;
    GUARD(&daemon->lock);
    run->number = run->record.number = daemon->last_run + 1;
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_put_number(&batch, KEY_LAST_RUN, run->number));
    TRY(catalog_put_number(&batch, KEY_RUNNING(run->number), run->number));
    TRY(run_record_put(&batch, &run->record));
    TRY(store_apply(daemon->store, &batch));
    daemon->last_run++;
    return 0;
}

/*
 * A recorded run has a keeper of its own, so that its processes get the same ids again. But it must
 * share a network with the services that were started for it.
 */
static int find_keeper(const struct run *run, bool host_network, struct keeper **out,
                       struct error *error)
{
    const struct workspace *workspace = run->workspace;
    for (const struct run *other = workspace->runs; other; other = other->next) {
        if ((!run->recording || run->record.with_services) && !other->recording &&
            keeper_suits(other->sandbox.keeper, host_network)) {
            *out = keeper_hold(other->sandbox.keeper);
            return 0;
        }
    }
    return keeper_start(
        &(struct keeper_spec){workspace->daemon->path, workspace->mount, host_network,
                              run->recording ? RECORDED_FIRST_PID : (uint32_t)random_u64()},
        out, error);
}

static const struct cgroup *find_sibling(const struct workspace *workspace,
                                         const struct limits *limits)
{
    for (const struct run *other = workspace->runs; other && limits->are_shared;
         other = other->next)
        if (limits_equal(&other->sandbox.config.limits, limits))
            return other->sandbox.cgroup;
    return NULL;
}

static struct area_paths paths_of(const struct launch *launch)
{
    struct area_paths paths =
        framing_paths(&launch->plan.layout, record_project(&launch->workspace->record));
    paths.users = image_users_for_mount(&launch->plan);
    return paths;
}

static int obtain_sandbox(const struct launch *launch, struct run *run,
                          const struct sandbox_spec *spec)
{
    struct workspace *workspace = run->workspace;
    struct error *error = launch->caller->error;
    struct area_paths paths = paths_of(launch);
    paths.users = *mount_users(workspace->mount); /* which other runs may have chosen */
    TRY(sandbox_config_make(&spec->view, &spec->limits, &run->sandbox.config));
    if (mount_shows(workspace->mount, &paths))
        TRY(framing_apply(workspace->mount, &paths, &spec->view, workspace->runs,
                          &run->sandbox.config.mount_plan));
    if (framing_count_binds(workspace->mount, &run->sandbox.config.mount_plan) != 1)
        mount_keep(workspace->mount); /* only the root's end can be known */
    if (!run->may_use_standby)
        standby_drop(workspace);
    if (standby_take(workspace, &run->sandbox))
        return 0;
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    TRY(find_keeper(run, spec->view.host_network, &keeper, error));
    TRY(run->agent ? agent_install(run->agent, keeper, spec->name, error) : 0);
    return sandbox_build(keeper, workspace->daemon->cgroups, spec, &run->sandbox, error);
}

static writer_id identify(void *sandbox)
{
    return sandbox_identify(sandbox);
}

static int start_sandbox(const struct launch *launch, struct run *run)
{
    const struct workspace *workspace = run->workspace;
    const struct layout *layout = &launch->plan.layout;
    struct error *error = launch->caller->error;
    AUTO_STRINGS struct strings sources = {0};
    struct share shares[LAYOUT_MAX + 1];
    for (size_t i = 0; i < layout->count; i++) {
        AUTO_BUF struct buf source = {0};
        TRY(mount_area_path(workspace->mount, layout->areas[i].area, &source)
                ?: strings_add(&sources, source.data));
        shares[i] = (struct share){strings_array(&sources)[i], layout->areas[i].target.data};
    }
    struct phrase name = run_name(run->number);
    struct sandbox_spec spec = launch->spec;
    spec.name = name.text;
    spec.sibling = find_sibling(workspace, &spec.limits);
    spec.given = launch->request->given;
    spec.view.shares = shares;
    spec.view.share_count = layout->count;
    if (run->agent && run->agent->directory.length)
        shares[spec.view.share_count++] = (struct share){name.text, run->agent->directory.data};
    struct run_users users;
    if (mount_is_private(workspace->mount)) {
        TRY(image_users_for_run(&launch->plan, workspace->mount, &users, error));
        spec.view.users = &users;
        if (run->agent)
            run->agent->owner = image_users_agent_owner(workspace->mount, &users);
    }
    if (run->recording) {
        spec.tape = run->recording->tape;
        spec.replays = run->recording->replaying;
        TRY(annex_begin(run, &launch->plan, error));
        TRY(recording_begin(run->recording, workspace->volume));
    }
    /* A standby is compared without following symlinks, and --ro may name a mount behind one. */
    run->may_use_standby =
        !run->recording && !launch->options.ro.count && !run->agent && !layout->private_paths.count;
    TRY(layout_pin(layout, workspace->mount, (uint64_t)run->number, error));
    TRY(obtain_sandbox(launch, run, &spec));
    authors_identify(volume_authors(workspace->volume), run->number, identify, &run->sandbox);
    return sandbox_begin(workspace->daemon->cgroups, &spec, &run->sandbox, error);
}

/* This looks at hundreds of the host's files, so it is done while the command starts. */
static int add_fingerprint(const struct plan *plan, struct run *run)
{
    AUTO_RUN_RECORD struct run_record part = {0};
    AUTO_BUF struct buf batch = {0};
    TRY(fingerprint_make(plan, &part.toolchain) ?: secrets_mask_record(&run->secrets, &part));
    TRY(strings_add_all(&run->record.toolchain, &part.toolchain));
    return run_record_put(&batch, &run->record)
               ?: store_apply(run->workspace->daemon->store, &batch);
}

static int follow_origin(const struct run *run)
{
    const struct workspace *workspace = run->workspace;
    struct watch *watch;
    TRY(watch_find(workspace->daemon, workspace->record.root, &watch));
    return watch_follow(watch, workspace->id);
}

static void add_to_workspace(struct run *run, struct plan *plan)
{
    run->layout = plan->layout;
    run->host_mounts = plan->host_mounts;
    plan->layout = (struct layout){0};
    plan->host_mounts = (struct host_mounts){0};
    for (struct run *other = run->workspace->runs; other; other = other->next)
        other->overlapped = run->overlapped = true;
    run->next = run->workspace->runs;
    run->workspace->runs = run;
    run->record.follows = run->record.follows && follow_origin(run) == 0;
}

static int await_command(struct run *run, struct error *error)
{
    int r = sandbox_await_start(&run->sandbox, run->record.cwd, error);
    if (r == 0)
        return 0;
    GUARD(&run->workspace->lock);
    if (r > 0) {
        run->detached = false; /* so that the client hears why it cannot be executed */
        return 0;
    }
    if (run->waiting)
        run->waiting->is_over = true;
    run_unlist(run);
    run_erase_record(run->workspace->daemon->store, run->number);
    return r;
}

int run_start(struct launch *launch, struct run **out)
{
    struct workspace *workspace = launch->workspace;
    ASSERT(holds_mutex(&workspace->lock));
    struct id before;
    struct area_paths paths = paths_of(launch);
    if (launch->needs_preparing)
        TRY(workspace_edit(workspace, prepare_tree, launch, &(struct tree_state){0}));
    TRY(step_snapshot(workspace, KIND_AUTO, &before));
    TRY(mounts_ensure_for_run(workspace, &paths, launch->caller->error));
    AUTO(run_freep) struct run *run = run_new(launch);
    TRY(run ? prepare_recording(launch, &run->recording) : -ENOMEM);
    if (launch->request->debugged)
        TRY(recording_prepare_for_gdb(run->recording, launch->request->replay_of,
                                      launch->request->debugged, launch->caller->error));
    TRY(fill_record(launch, before, run));
    if (run->record.attachable && (run->attach_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return last_error();
    TRY(store_record(run));
    supervise_begin(run, launch->spec.limits.are_shared);
    int r = authorship_begin(workspace, run->number, before) ?: start_sandbox(launch, run);
    if (r < 0) {
        mount_unpin(workspace->mount, (uint64_t)run->number);
        authors_remove(volume_authors(workspace->volume), run->number);
        supervise_set_quota(workspace);
        run_erase_record(workspace->daemon->store, run->number);
        if (run->sandbox.begun)
            mount_keep(workspace->mount);
        return r;
    }
    add_fingerprint(&launch->plan, run); /* without one, a replay only warns of a changed host */
    add_to_workspace(run, &launch->plan);
    /* Another run of the workspace could hold the start up for ever, so the wait has no lock. */
    workspace_close(STEAL(launch->workspace));
    TRY(await_command(run, launch->caller->error));
    launch->owns_fork = false;
    *out = STEAL(run);
    return 0;
}
