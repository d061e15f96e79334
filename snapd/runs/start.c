/*
 * Starting a run. Under the workspace's lock it is planned, the workspace is mounted and
 * snapshotted, and the run's record is written; only then is the sandbox started. So a daemon that
 * dies at any point leaves either no trace, or a record that the next one closes as lost. The wait
 * for the command to begin comes after the lock is let go.
 */
#include "snapd/runs/run.h"

#include "fs/base/random.h"
#include "fs/image/rooted.h"
#include "snapd/core/options.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/mounts.h"
#include "snapd/runs/plan.h"
#include "snapd/runs/run_record.h"
#include "snapd/runs/standby.h"
#include "snapd/runs/supervise.h"
#include "snapd/sandbox/environment.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/step.h"

enum {
    RECORDED_FIRST_PID = 20000 /* below every usual pid_max, and above what small pid files name */
};

struct preparation {
    const struct plan *plan;
    struct error *error;
};

static int prepare_tree(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    const struct preparation *preparation = context;
    return plan_prepare(preparation->plan, tree, preparation->error);
}

static int prepare_workspace(struct workspace *workspace, const struct plan *plan,
                             struct error *error)
{
    TRY(mounts_ensure(workspace, error));
    AUTO_TREE struct tree view;
    volume_view(workspace->volume, &view);
    struct tree_state unused;
    return plan_is_prepared(plan, &view)
               ? 0
               : workspace_edit(workspace, prepare_tree, &(struct preparation){plan, error},
                                &unused);
}

/* A recorded run stands alone, so that its processes get the same ids again. */
static int find_keeper(const struct run *run, bool host_network, struct keeper **out,
                       struct error *error)
{
    const struct workspace *workspace = run->workspace;
    for (const struct run *other = workspace->runs; other; other = other->next) {
        if (!run->recording && !other->recording &&
            keeper_suits(other->sandbox.keeper, host_network)) {
            *out = keeper_hold(other->sandbox.keeper);
            return 0;
        }
    }
    return keeper_start(
        &(struct keeper_spec){workspace->daemon->path, mount_path(workspace->mount), host_network,
                              run->recording ? RECORDED_FIRST_PID : (uint32_t)random_u64()},
        out, error);
}

/* A frame does not follow the symlinks that --ro may name, and so would miss a mount behind one. */
static int obtain_sandbox(struct run *run, const struct sandbox_spec *spec, struct error *error)
{
    struct workspace *workspace = run->workspace;
    TRY(sandbox_config_make(&spec->view, &spec->limits, &run->sandbox.config));
    if (!run->is_routine)
        standby_drop(workspace);
    if (standby_take(workspace, &run->sandbox))
        return 0;
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    TRY(find_keeper(run, spec->view.host_network, &keeper, error));
    return sandbox_build(keeper, workspace->daemon->cgroups, spec, &run->sandbox, error);
}

static writer_id identify(void *sandbox)
{
    return sandbox_identify(sandbox);
}

static int launch(struct run *run, const struct plan *plan, const struct run_request *request,
                  int64_t timeout, struct error *error)
{
    const struct workspace *workspace = run->workspace;
    AUTO_STRINGS struct strings argv = {0}, sources = {0};
    struct share shares[LAYOUT_MAX];
    TRY(json_to_strings(request->command, &argv));
    for (size_t i = 0; i < plan->layout.count; i++) {
        AUTO_BUF struct buf source = {0};
        TRY(mount_area_path(workspace->mount, plan->layout.areas[i].area, &source)
                ?: strings_add(&sources, source.data));
        shares[i] = (struct share){strings_array(&sources)[i], plan->layout.areas[i].target.data};
    }
    struct phrase name = run_name(run->number);
    struct sandbox_spec spec = plan_spec(plan, name.text);
    spec.argv = strings_array(&argv);
    spec.view.shares = shares;
    spec.view.share_count = plan->layout.count;
    spec.timeout = timeout;
    spec.merges_errors = request->merges_errors && !run->detached;
    spec.terminal = run_terminal(run, request);
    spec.awaits_exec = run->detached;
    if (run->recording) {
        spec.tape = run->recording->tape;
        spec.replays = run->recording->replaying;
        TRY(recording_begin(run->recording, workspace->volume));
    }
    run->is_routine = !run->recording && !json_array_size(json_object_get(plan->options, "ro"));
    TRY(obtain_sandbox(run, &spec, error));
    authors_identify(volume_authors(workspace->volume), run->number, identify, &run->sandbox);
    return sandbox_begin(workspace->daemon->cgroups, &spec, &run->sandbox, error);
}

DEFINE_CLEANUP(struct run, run_free)

static struct run *run_new(struct workspace *workspace, struct plan *plan)
{
    struct run *run = malloc(sizeof(*run));
    if (!run)
        return NULL;
    *run = (struct run){.workspace = workspace,
                        .detached = json_flag(plan->options, "detach"),
                        .discards = json_flag(plan->options, "discard"),
                        .secrets = plan->secrets,
                        .sandbox = SANDBOX_INIT,
                        .open = {true, true}};
    plan->secrets = (struct strings){0};
    workspace_hold(workspace);
    return run;
}

static int choose_run_limits(struct daemon *daemon, const struct plan *plan, bool interactive,
                             struct run_limits *out)
{
    struct statvfs space;
    TRY(store_statvfs(daemon->store, &space));
    *out =
        (struct run_limits){options_timeout(plan->options, interactive), plan->limits,
                            options_disk(plan->options, (uint64_t)space.f_bavail * space.f_frsize),
                            options_keep_output(plan->options)};
    return 0;
}

static int prepare_recording(const struct caller *caller, const struct run_request *request,
                             const json_t *options, struct recording **out)
{
    const json_t *seed = json_object_get(options, "seed");
    if (!seed && !json_flag(options, "record"))
        return 0;
    return request->replay_of ? recording_load(caller->daemon, request->replay_of,
                                               request->other_files, out, caller->error)
                              : recording_new(seed, out, caller->error);
}

static json_t *image_shell(struct volume *volume)
{
    AUTO_TREE struct tree view;
    volume_view(volume, &view);
    return json_pack("[s]", rooted_lookup(&view, "/bin/bash", &(struct inode){0}) == 0 ? "/bin/bash"
                                                                                       : "/bin/sh");
}

/* The paths and the user are the host's, so nothing else tells a shell from one outside. */
static int set_prompt(const char *workspace, struct strings *env)
{
    return environment_get(strings_array(env), "PS1")
               ? 0
               : environment_set(env, "PS1", phrase("(snapfs:%s) $ ", workspace).text);
}

static int begin(const struct caller *caller, const char *name, const struct run_request *request,
                 json_t *options, struct run **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_PLAN struct plan plan = {0};
    struct run_limits run_limits;
    struct id before;
    TRY(workspace_open(caller, name, &workspace));
    TRY(plan_make(caller, workspace, options, &plan));
    TRY(request->is_shell && request->terminal.wanted ? set_prompt(name, &plan.env) : 0);
    TRY(choose_run_limits(caller->daemon, &plan, request->terminal.wanted, &run_limits));
    TRY(prepare_workspace(workspace, &plan, caller->error));
    TRY(step_snapshot(workspace, "auto", &before));
    AUTO(run_freep) struct run *run = run_new(workspace, &plan);
    TRY(run ? prepare_recording(caller, request, options, &run->recording) : -ENOMEM);
    AUTO_JSON json_t *shell =
        request->is_shell && plan.in_image ? image_shell(workspace->volume) : NULL;
    struct run_request settled = *request;
    settled.command = shell ?: request->command;
    TRY(run_record_open(caller, run, &plan, &settled, &run_limits, before));
    supervise_begin(run, &run_limits);
    int r = authorship_begin(workspace, run->number, before)
                ?: launch(run, &plan, &settled, run_limits.timeout, caller->error);
    if (r < 0) {
        authors_remove(volume_authors(workspace->volume), run->number);
        run_record_erase(caller->daemon->store, run->number);
        return r;
    }
    run->layout = plan.layout;
    run->host_mounts = plan.host_mounts;
    plan.layout = (struct layout){0};
    plan.host_mounts = (struct host_mounts){0};
    for (struct run *other = workspace->runs; other; other = other->next)
        other->overlapped = run->overlapped = true;
    run->next = workspace->runs;
    *out = workspace->runs = STEAL(run);
    return 0;
}

/* The workspace is not locked meanwhile, as one of its runs could hold the start up for good. */
static int await_start(struct run *run, struct error *error)
{
    int r = sandbox_await_start(&run->sandbox, json_text(run->record, "cwd"), error);
    if (r < 0) {
        GUARD(&run->workspace->lock);
        runs_remove(run);
        run_record_erase(run->workspace->daemon->store, run->number);
    }
    if (r < 0)
        run_free(run);
    if (r <= 0)
        return r;
    GUARD(&run->workspace->lock);
    run->detached = false; /* so that its caller hears why it could not be executed */
    return 0;
}

/* On a fork of a ref, a run is supervised until it ends, and then nothing is left of it. */
static int resolve_for_ref(const struct run_request *request, struct buf *name, json_t **out,
                           struct error *error)
{
    TRY(options_merge(NULL, request->options, out, error));
    json_object_del(*out, "detach");
    json_object_del(*out, "linger");
    return json_put(*out, "discard", json_true()) ?: buf_printf(name, "%s", request->workspace);
}

static int resolve_options(const struct caller *caller, const struct run_request *request,
                           struct buf *name, json_t **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open(caller, request->workspace, &workspace));
    TRY(buf_printf(name, "%s", workspace->record.name));
    return options_merge(request->exact ? NULL : workspace->record.config, request->options, out,
                         caller->error);
}

int run_start(const struct caller *caller, const struct run_request *request, struct run **out)
{
    if (json_array_size(request->command) == 0)
        return FAIL_HINT(caller->error, -EINVAL, "give it after --", "there is no command to run");
    AUTO_JSON json_t *options = NULL;
    AUTO_BUF struct buf name = {0};
    TRY(request->ref ? resolve_for_ref(request, &name, &options, caller->error)
                     : resolve_options(caller, request, &name, &options));
    bool discards = json_flag(options, "discard");
    TRY(discards ? discard_fork(caller, request->ref, &name) : 0);
    struct run *run = NULL;
    int r = begin(caller, name.data, request, options, &run) ?: await_start(run, caller->error);
    if (r == 0 && discards && !request->ref) {
        GUARD(&run->workspace->lock);
        run->stands_in = true;
    }
    if (r < 0 && discards)
        discard_workspace(caller->daemon, name.data);
    *out = r < 0 ? NULL : run;
    return r;
}
