#include "snapd/runs/plan.h"

#include "fs/image/rooted.h"
#include "snapd/core/paths.h"
#include "snapd/runs/plan_mounts.h"
#include "snapd/runs/plan_network.h"
#include "snapd/runs/recorded_variables.h"
#include "snapd/runs/recording_scope.h"
#include "snapd/runs/secrets.h"
#include "snapd/sandbox/devices.h"

void plan_release(struct plan *plan)
{
    image_config_release(&plan->image);
    image_user_release(&plan->image_user);
    layout_release(&plan->layout);
    host_mounts_free(&plan->host_mounts);
    strings_free(&plan->devices);
    strings_free(&plan->env);
    strings_free(&plan->secrets);
    strings_free(&plan->consulted);
    buf_free(&plan->directory);
    strings_free(&plan->forbidden);
    strings_free(&plan->allowed);
    outside_release(&plan->outside);
    toolchains_release(&plan->toolchains);
    git_run_config_release(&plan->git);
}

int plan_find_directory(const struct plan *plan, const char *cwd, struct buf *out,
                        struct error *error)
{
    const char *origin = plan->project;
    const char *usual = plan->image.workdir.length ? plan->image.workdir.data : origin ? "." : "/";
    const char *wanted = cwd ?: usual, *top = origin ?: "";
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    if (*wanted == '/')
        return buf_printf(out, "%s", wanted);
    TRY(user_path_parse(wanted, origin, &storage, &where, error));
    const char *home = plan->image.home.length ? plan->image.home.data : plan->identity.home;
    if (where.area != AREA_PROJECT)
        top = where.area == AREA_HOME ? home : where.area == AREA_TMP ? "/tmp" : "";
    return buf_printf(out, "%s%s%s", top, *where.path || !*top ? "/" : "", where.path);
}

static int plan_environment(const struct caller *caller, struct plan *plan)
{
    AUTO_STRINGS struct strings settings = {0};
    TRY(strings_add_all(&plan->consulted, &plan->toolchains.recorded));
    if (!plan->omits_tool_variables)
        TRY(strings_add_all(&settings, &plan->toolchains.variables)
                ?: strings_add_all(&settings, &plan->git.variables));
    TRY(strings_add_all(&settings, &plan->options->env));
    TRY((plan->in_image ? environment_select_in_image : environment_select)(
        caller->environment, strings_array(&settings), &plan->consulted));
    TRY(secrets_look_up(&plan->options->secret, caller->environment, &plan->secrets,
                        caller->error));
    TRY(strings_add_all(&settings, &plan->secrets));
    TRY(plan->in_image
            ? environment_build_in_image(strings_array(&plan->consulted), plan->identity,
                                         strings_array(&plan->image.env), strings_array(&settings),
                                         &plan->env)
            : environment_build(caller->environment, strings_array(&settings), &plan->env));
    TRY(environment_set(&plan->env, "PWD", plan->directory.data));
    /* The JVM would size its heap by the machine, and be killed before it collects. */
    uint64_t memory = plan->options->memory ? plan->limits.of[CONTROL_MEMORY] : 0;
    AUTO_BUF struct buf java = {0};
    return memory
               ? buf_printf(&java, "-XX:MaxRAM=%llu -XX:MaxRAMPercentage=50 %s",
                            (unsigned long long)memory,
                            environment_get(strings_array(&plan->env), "JAVA_TOOL_OPTIONS") ?: "")
                     ?: environment_set(&plan->env, "JAVA_TOOL_OPTIONS", java.data)
               : 0;
}

/* Root's uid could change the host's network through the /proc/PID/net that --nested leaves open.
 */
static int plan_grants(const struct caller *caller, struct plan *plan)
{
    ARRAY_EACH (device, &plan->options->device)
        TRY(devices_find(*device, &plan->devices, caller->error));
    return plan->options->nested.value && options_host_network(plan->options) && geteuid() == 0
               ? FAIL_HINT(caller->error, -EINVAL, "use --allow, or run snapfs as another user",
                           "root cannot have both --nested and --net host")
               : 0;
}

/* A default limit that cannot be enforced is dropped. One that the user set is an error. */
static int plan_limits(const struct caller *caller, struct plan *plan)
{
    struct cgroups *cgroups = caller->daemon->cgroups;
    plan->limits = options_limits(plan->options);
    for (enum controller i = 0; i < CONTROLLERS; i++) {
        if (!plan->limits.of[i] || sandbox_can_limit(cgroups, i))
            continue;
        if (!field_is_empty(&limit_option(i)->field, plan->options))
            return FAIL_HINT(caller->error, -ENOTSUP, cgroups_hint(cgroups),
                             "--%s cannot be enforced, as the daemon has no cgroup for it",
                             limit_option(i)->flag);
        plan->limits.of[i] = 0;
    }
    return 0;
}

int plan_make(const struct caller *caller, struct workspace *workspace,
              const struct run_options *options, struct plan *out)
{
    AUTO_TREE struct tree view = {0};
    if (workspace) {
        TRY(workspace_open_volume(workspace));
        volume_view(workspace->volume, &view);
    }
    TRY(plan_mounts_begin(caller, workspace, &view, options, out));
    const char *origin = workspace ? record_project(&workspace->record) : NULL;
    out->project = out->image.project.data ?: origin;
    TRY(plan_find_directory(out, options->cwd, &out->directory, caller->error));
    TRY(plan_limits(caller, out) ?: plan_grants(caller, out));
    TRY(plan_mounts_finish(caller, origin, workspace ? &view : NULL, out));
    return plan_environment(caller, out);
}

/* Returns the run's PATH if its image has to include the user's git configuration, or NULL. */
static const char *path_for_image_git(const struct plan *plan)
{
    return plan->in_image && plan->git.hash ? environment_get(strings_array(&plan->env), "PATH")
                                            : NULL;
}

static bool is_prepared(const struct plan *plan, const struct tree *tree)
{
    const char *path = path_for_image_git(plan);
    return carried_is_current(&plan->toolchains.carried, &plan->host_mounts, tree) &&
           layout_is_ready(&plan->layout, tree) && (!path || git_image_is_prepared(tree, path));
}

int plan_prepare(const struct plan *plan, struct tree *tree, struct error *error)
{
    const char *path = path_for_image_git(plan);
    TRY(carried_update(&plan->toolchains.carried, &plan->host_mounts, tree));
    return layout_prepare(&plan->layout, tree, error) ?: path ? git_image_prepare(tree, path) : 0;
}

struct sandbox_spec plan_spec(const struct plan *plan, const char *name)
{
    return (struct sandbox_spec){
        .name = name,
        .env = strings_array(&plan->env),
        .directory = plan->directory.data,
        .view = {.user = plan->identity.user,
                 .home = plan->identity.home,
                 .image = plan->in_image,
                 .uid = plan->image_user.uid,
                 .gid = plan->image_user.gid,
                 .files = &plan->toolchains.files,
                 .host_network = options_host_network(plan->options),
                 .traps_network = plan->traps_network,
                 .nested = plan->options->nested.value,
                 .devices = &plan->devices,
                 .private_paths = &plan->layout.private_paths,
                 .host_mounts = &plan->host_mounts},
        .timeout = options_timeout(plan->options, false),
        .limits = plan->limits,
        .linger = plan->options->linger.value,
        .gateway = {.allow = strings_array(&plan->allowed),
                    .publish = strings_array(&plan->options->publish),
                    .traps = plan->traps_network},
    };
}

static char *const *image_shell(const struct tree *tree)
{
    static char *const bash[] = {"/bin/bash", NULL}, *const sh[] = {"/bin/sh", NULL};
    return rooted_lookup(tree, *bash, &(struct inode){0}) == 0 ? bash : sh;
}

/* The paths and the user are the host's, so only the prompt shows that a shell is in a sandbox. */
static int set_prompt(const char *workspace, struct strings *env)
{
    AUTO_FREE char *prompt = strdup(environment_get(strings_array(env), "PS1")
                                        ?: phrase("(snapfs:%s) $ ", workspace).text);
    TRY(prompt ? environment_set(env, "PS1", prompt) : -ENOMEM);
    if (environment_get(strings_array(env), "PROMPT_COMMAND"))
        return 0;
    /* The system's bashrc replaces PS1, so bash is told to set it once more. */
    return environment_set(env, "SNAPFS_PS1", prompt)
               ?: environment_set(env, "PROMPT_COMMAND", "PS1=${SNAPFS_PS1:-$PS1} SNAPFS_PS1=");
}

/* Its variables come after the record's were chosen, and replace a key that --env passes on. */
static int plan_agent(struct agent *agent, struct plan *plan)
{
    TRY(agent_place(agent, plan->identity.home));
    if (agent->directory.length)
        TRY(ARRAY_PUSH(&plan->layout.mounts, (struct layout_mount){agent->directory.data, true}));
    ARRAY_EACH (path, &agent->kept)
        TRY(ARRAY_PUSH(&plan->layout.mounts, (struct layout_mount){*path, true}));
    TRY(agent_set_environment(agent, plan->in_image, &plan->env));
    TRY(strings_add_all(&agent->secrets, &plan->secrets));
    secrets_sort(&agent->secrets);
    strings_free(&plan->secrets);
    return strings_add_all(&plan->secrets, &agent->secrets);
}

/* LeakSanitizer traces its own process, and fails a program that is traced already. */
static int turn_off_leak_check(struct plan *plan)
{
    return recording_is_wanted(plan->options) && !plan->omits_tool_variables &&
                   !environment_get(strings_array(&plan->env), "LSAN_OPTIONS")
               ? environment_set(&plan->env, "LSAN_OPTIONS", "detect_leaks=0")
               : 0;
}

/* A shared limit counts from the workspace's creation, so what it has taken is still its to use. */
static int plan_disk(struct launch *launch)
{
    struct statvfs space;
    TRY(store_statvfs(launch->caller->daemon->store, &space));
    json_int_t taken = launch->plan.limits.are_shared ? launch->workspace->record.growth : 0;
    uint64_t available =
        (uint64_t)space.f_bavail * space.f_frsize + (uint64_t)(taken > 0 ? taken : 0);
    launch->disk = options_disk(&launch->options, available);
    return 0;
}

int run_plan(struct launch *launch)
{
    const struct caller *caller = launch->caller;
    const struct run_request *request = launch->request;
    struct plan *plan = &launch->plan;
    TRY(recording_scope_open_workspace(launch, &launch->workspace));
    plan->is_sealed = request->is_sealed;
    plan->omits_tool_variables = request->variables && !request->variables->count;
    TRY(plan_make(caller, launch->workspace, &launch->options, plan));
    char *const *host_variables = request->host_variables ?: caller->environment;
    TRY(plan_allowed_hosts(caller, host_variables, plan));
    TRY(launch->agent ? plan_agent(launch->agent, plan) : 0);
    if (request->replay_of)
        carried_keep_present(&plan->toolchains.carried);
    if (request->is_shell && request->terminal.wanted)
        TRY(set_prompt(launch->name.data, &plan->env));
    plan->limits.are_shared = request->shares_limits;
    TRY(plan_disk(launch));

    AUTO_TREE struct tree view;
    volume_view(launch->workspace->volume, &view);
    launch->needs_preparing = !is_prepared(plan, &view);
    struct sandbox_spec *spec = &launch->spec;
    bool detached = launch->options.detach.value;
    TRY(turn_off_leak_check(plan));
    if (launch->request->variables && launch->request->variables->count)
        TRY(recorded_variables_apply(launch->request->variables, plan));
    *spec = plan_spec(plan, NULL);
    spec->argv = request->is_shell && plan->in_image ? image_shell(&view) : request->command;
    spec->timeout =
        options_timeout(&launch->options, request->terminal.wanted || request->attachable);
    spec->merges_errors = request->merges_errors && !detached;
    spec->terminal = detached && !request->attachable ? (struct terminal){0} : request->terminal;
    spec->awaits_exec = detached && !spec->terminal.wanted;
    spec->gateway.api = launch->agent && launch->agent->api.url.length ? &launch->agent->api : NULL;
    spec->gateway.host_variables = host_variables;
    recording_scope_plan(launch);
    return 0;
}
