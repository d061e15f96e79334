#include "snapd/runs/plan.h"

#include "fs/base/directory.h"
#include "fs/base/mount_table.h"
#include "fs/image/rooted.h"
#include "snapd/core/paths.h"
#include "snapd/git/identity.h"
#include "snapd/runs/plan_network.h"
#include "snapd/runs/recorded_variables.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/surroundings.h"
#include "snapd/sandbox/devices.h"
#include "snapd/sandbox/etc_copy.h"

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

static bool is_within_any(const char *path, char *const *tops)
{
    while (*tops && !path_is_within(path, *tops))
        tops++;
    return *tops;
}

/* Returns why a path cannot be shown, or NULL. */
static const char *why_not_shown(const struct plan *plan, const char *path, char *const *forbidden)
{
    if (is_within_any(path, forbidden))
        return "it is in the store, or in a mounted workspace";
    if (is_within_any(path, (char *[]){"/proc", "/dev", NULL}) || path_is_within("/run", path) ||
        strcmp(path, "/etc") == 0)
        return "the sandbox has its own";
    for (const struct layout_area *area = plan->layout.areas;
         area < plan->layout.areas + plan->layout.count; area++)
        if (area->area == AREA_PROJECT ? path_is_within(path, area->target.data)
                                       : strcmp(path, area->target.data) == 0)
            return "the workspace's files are in that place";
    return NULL;
}

static int show_requested(struct plan *plan, const char *path, char *const *forbidden,
                          struct error *error)
{
    const char *reason = why_not_shown(plan, path, forbidden);
    AUTO_FREE char *real = reason ? NULL : realpath(path, NULL);
    if (!reason && !real)
        return FAIL_ERRNO(error, last_error(), "--ro cannot show %s", path);
    if (reason || (reason = why_not_shown(plan, real, forbidden)))
        return FAIL_HINT(error, -EINVAL, "name something narrower, or elsewhere",
                         "--ro cannot show %s: %s", path, reason);
    return host_mounts_add(&plan->host_mounts, path, HOST_MOUNT_REQUESTED);
}

static int show_system(const struct caller *caller, struct plan *plan)
{
    bool host_network = options_host_network(plan->options);
    if (plan->in_image)
        return host_network
                   ? host_mounts_add(&plan->host_mounts, "/etc/resolv.conf", HOST_MOUNT_REQUESTED)
                   : 0;
    TRY(plan->is_for_layout ? 0 : etc_copy_update(caller->daemon->path, caller->error));
    TRY(host_mounts_add_system(&plan->host_mounts, host_network));
    const char *home =
        plan->options->pulled ? getenv("HOME") : environment_get(caller->environment, "HOME");
    AUTO_FREE char *real_home =
        home && host_mounts_contain(&plan->host_mounts, home) ? realpath(home, NULL) : NULL;
    /*
     * A home directory in /usr is hidden, but not one like /usr/sbin, which system accounts have.
     */
    return real_home && path_is_within(real_home, "/usr") &&
                   strchr(real_home + strlen("/usr"), '/') != strrchr(real_home, '/')
               ? host_mounts_cover(&plan->host_mounts, real_home, true)
               : 0;
}

/* A remote chose a pulled project's path, so the search avoids that path on the host. */
static int plan_search(const struct caller *caller, const char *project, const struct plan *plan,
                       struct strings *avoided, struct toolchain_search *out)
{
    TRY(strings_add_all(avoided, &plan->forbidden));
    TRY(plan->lacks_origin && project ? strings_add(avoided, project) : 0);
    *out = (struct toolchain_search){caller->environment, plan->lacks_origin ? NULL : project,
                                     plan->identity.home, strings_array(avoided)};
    return 0;
}

/* A pulled run names the home and toolchains of another machine, and gets none of ours. */
static int plan_host_mounts(const struct caller *caller, const char *origin, struct plan *plan)
{
    AUTO_STRINGS struct strings avoided = {0};
    if (!plan->in_image || plan->options->ro.count)
        TRY(strings_add(&plan->forbidden, caller->daemon->path)
                ?: mount_table_list(&plan->forbidden));
    TRY(show_system(caller, plan));
    ARRAY_EACH (path, &plan->options->ro)
        TRY(show_requested(plan, *path, strings_array(&plan->forbidden), caller->error));
    if (plan->in_image || plan->options->pulled)
        return 0;
    AUTO_STRINGS struct strings given = {0};
    struct toolchain_request request = {
        .pythons = &plan->outside.pythons, .given = &given, .host_mounts = &plan->host_mounts};
    TRY(strings_add_all(&given, &plan->options->env));
    TRY(strings_add_all(&given, &plan->options->secret));
    return plan_search(caller, origin, plan, &avoided, &request.search)
               ?: toolchains_plan(&request, &plan->toolchains);
}

/*
 * `tree` may be NULL. If the workspace has a file in the way of one of git's mounts, that mount is
 * left out.
 */
static int plan_git(const struct caller *caller, const char *origin, const struct tree *tree,
                    struct plan *plan)
{
    AUTO_STRINGS struct strings avoided = {0};
    struct git_run_request request = {
        .project = plan->image.project.data ?: origin,
        .host_mounts = plan->in_image ? NULL : &plan->host_mounts,
        .tree = tree,
        .brought = plan->options->pulled ? plan->options->git_config ?: "" : NULL};
    TRY(plan_search(caller, origin, plan, &avoided, &request.search));
    TRY(git_run_config_make(&request, &plan->git));
    TRY(ARRAY_APPEND(&plan->toolchains.files, plan->git.files.items, plan->git.files.count));
    ARRAY_FREE(&plan->git.files);
    for (size_t i = tree ? plan->host_mounts.count : 0; i-- > 0;) {
        struct host_mount *host_mount = plan->host_mounts.items + i;
        if (host_mount->kind == HOST_MOUNT_GIT &&
            !layout_has_room(&plan->layout, tree,
                             (struct layout_mount){host_mount->path, host_mount->directory}))
            host_mounts_remove(&plan->host_mounts, i);
    }
    /* In an image the identity is in variables, which the caller's own then replace. */
    return plan->in_image && !plan->options->pulled
               ? git_identity_variables(caller->environment, request.search.origin,
                                        &plan->consulted)
               : 0;
}

static bool is_in_sandbox(const struct plan *plan, const char *path)
{
    static const char *const own[] = {"/dev", "/etc", "/proc", "/run", "/sys", "/var"};
    bool taken = false;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        taken |= strcmp(own[i], path) == 0;
    for (size_t i = 0; i < plan->layout.count; i++)
        taken |= path_is_within(plan->layout.areas[i].target.data, path);
    ARRAY_EACH (host_mount, &plan->host_mounts)
        taken |= path_is_within(host_mount->path, path);
    return taken;
}

/* A run that puts a file in the directory's place must not keep later runs from starting. */
static int add_scratch(struct plan *plan, const struct tree *tree, const char *path)
{
    TRY(strings_printf(&plan->layout.scratch, "%s%s", plan->in_image ? "" : "/tmp", path));
    struct layout_mount target = {plan->layout.scratch.items[plan->layout.scratch.count - 1], true};
    if (tree && layout_has_room(&plan->layout, tree, target))
        TRY(ARRAY_PUSH(&plan->layout.mounts, target));
    return plan->in_image ? 0
                          : view_files_add(&plan->toolchains.files, MOUNT_PLAN_SYMLINK, path,
                                           target.target + 1);
}

/* Each is a symlink into /tmp, or a directory of the image, and so grants nothing. */
static int plan_scratch(struct plan *plan, const struct tree *tree, struct error *error)
{
    ARRAY_EACH (path, &plan->options->scratch) {
        if (!plan->in_image && is_in_sandbox(plan, *path))
            return FAIL_HINT(error, -EINVAL, "doctor --sandbox lists what a run sees",
                             "--scratch cannot create %s, which already exists in a run", *path);
        TRY(add_scratch(plan, tree, *path));
    }
    return 0;
}

/* Only in an area, or below a name of / that a run lacks, can no other run move a mount aside. */
static bool can_be_private(const struct plan *plan, const char *path)
{
    if (is_within_any(path, (char *[]){"/proc", "/sys", "/dev", NULL}))
        return false;
    for (size_t i = 0; i < plan->layout.count; i++)
        if (path_is_within(path, plan->layout.areas[i].target.data))
            return true;
    return !is_within_any(path, strings_array(&plan->options->scratch)) &&
           !is_in_sandbox(plan, phrase("%.*s", (int)(strchrnul(path + 1, '/') - path), path).text);
}

static int plan_private(struct plan *plan, struct error *error)
{
    struct strings *paths = &plan->layout.private_paths;
    TRY(strings_add_all(paths, &plan->options->private));
    strings_sort(paths);
    ARRAY_EACH (path, paths) {
        if (!can_be_private(plan, *path))
            return FAIL_HINT(error, -EINVAL, "name one in the project, or a new one such as /tests",
                             "--private cannot create %s, which is among the system's files",
                             *path);
        TRY(ARRAY_PUSH(&plan->layout.mounts, (struct layout_mount){*path, true}));
    }
    return 0;
}

/* The daemon's socket works on a read-only mount too, so the store is hidden wherever it is. */
static int finish_host_mounts(struct plan *plan)
{
    TRY(host_mounts_hide(&plan->host_mounts, strings_array(&plan->forbidden)));
    ARRAY_EACH (host_mount, &plan->host_mounts)
        if (host_mount_is_extra(host_mount))
            TRY(ARRAY_PUSH(&plan->layout.mounts,
                           (struct layout_mount){host_mount->path, host_mount->directory}));
    return 0;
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

/*
 * If the home's path has a symlink, the project is shown at both spellings, as scripts may use
 * either.
 */
static int plan_areas(const char *origin, struct plan *plan)
{
    TRY(layout_plan(origin, plan->identity.home, &plan->layout));
    AUTO_FREE char *home = realpath(plan->identity.home, NULL);
    AUTO_BUF struct buf spelled = {0};
    if (!home || !path_is_within(origin, home))
        return 0;
    return buf_printf(&spelled, "%s%s", plan->identity.home, origin + strlen(home))
               ?: layout_alias(&plan->layout, spelled.data);
}

static int plan_host_layout(const struct caller *caller, const char *origin,
                            const struct run_options *options, struct plan *out)
{
    out->options = options;
    out->identity = environment_identity(caller->environment);
    TRY(origin ? plan_areas(origin, out) : 0);
    return plan_host_mounts(caller, origin, out);
}

int plan_layout(const struct caller *caller, const char *origin, const struct run_options *options,
                struct plan *out)
{
    out->is_for_layout = true;
    return plan_host_layout(caller, origin, options, out) ?: finish_host_mounts(out);
}

static int plan_image_user(const struct tree *tree, struct plan *plan, struct error *error)
{
    AUTO_IMAGE_USER struct image_user other = {0};
    const struct image_user *usual = &plan->image_user;
    const char *name = buf_text(&plan->image.user), *wanted = plan->options->user ?: name;
    TRY(image_user_find(tree, wanted, &plan->image_user, error));
    if (strcmp(wanted, name) != 0) {
        /* If a run has removed the image's USER, --user must still work. */
        image_user_find(tree, name, &other, &(struct error){0});
        usual = &other;
    }
    plan->usual_uid = usual->uid;
    plan->usual_gid = usual->gid;
    return 0;
}

static int plan_image_layout(const struct caller *caller, const struct tree *tree,
                             const struct run_options *options, struct plan *out)
{
    out->options = options;
    out->in_image = true;
    TRY(image_config_load(tree, &out->image, caller->error));
    TRY(plan_image_user(tree, out, caller->error));
    out->keeps_owners = image_keeps_owners(tree);
    out->identity = (struct identity){buf_text(&out->image_user.name),
                                      environment_get(strings_array(&out->image.env), "HOME")
                                          ?: out->image_user.home.data};
    TRY(layout_plan_image(out->image.project.data, buf_text(&out->image.home), &out->layout));
    return plan_host_mounts(caller, NULL, out);
}

static int plan_mounts(const struct caller *caller, const struct workspace *workspace,
                       const struct tree *view, const struct run_options *options, struct plan *out)
{
    if (!workspace)
        return plan_host_layout(caller, NULL, options, out);
    out->lacks_origin = !workspace->record.origin;
    if (image_is_present(view))
        return plan_image_layout(caller, view, options, out);
    if (*(options->user ?: ""))
        return FAIL_HINT(caller->error, -EINVAL, "init --image creates a workspace that has one",
                         "--user names a user of an image, and %s has no image",
                         workspace->record.name);
    const char *project = record_project(&workspace->record);
    if (!out->lacks_origin)
        TRY(outside_load(caller->daemon->store, workspace->record.root, project, &out->outside));
    return project ? plan_host_layout(caller, project, options, out)
                   : FAIL(caller->error, -EINVAL, "%s has neither an origin nor an image",
                          workspace->record.name);
}

int plan_make(const struct caller *caller, struct workspace *workspace,
              const struct run_options *options, struct plan *out)
{
    AUTO_TREE struct tree view = {0};
    if (workspace) {
        TRY(workspace_open_volume(workspace));
        volume_view(workspace->volume, &view);
    }
    TRY(plan_mounts(caller, workspace, &view, options, out));
    const char *origin = workspace ? record_project(&workspace->record) : NULL;
    out->project = out->image.project.data ?: origin;
    TRY(plan_find_directory(out, options->cwd, &out->directory, caller->error));
    TRY(plan_limits(caller, out) ?: plan_grants(caller, out));
    TRY(plan_git(caller, origin, workspace ? &view : NULL, out));
    TRY(plan_name_server(out, &view) ?: finish_host_mounts(out));
    TRY(plan_scratch(out, workspace ? &view : NULL, caller->error));
    TRY(plan_private(out, caller->error));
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
    const struct run_options *options = plan->options;
    bool is_traced = options->record.value || options->seed.is_set || options->parallel.value;
    return is_traced && !plan->omits_tool_variables &&
                   !environment_get(strings_array(&plan->env), "LSAN_OPTIONS")
               ? environment_set(&plan->env, "LSAN_OPTIONS", "detect_leaks=0")
               : 0;
}

int run_plan(struct launch *launch)
{
    const struct caller *caller = launch->caller;
    const struct run_request *request = launch->request;
    struct plan *plan = &launch->plan;
    struct statvfs space;
    TRY(surroundings_open_workspace(launch, &launch->workspace));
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
    TRY(store_statvfs(caller->daemon->store, &space));
    launch->disk = options_disk(&launch->options, (uint64_t)space.f_bavail * space.f_frsize);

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
    surroundings_plan(launch);
    return 0;
}
