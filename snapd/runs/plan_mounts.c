#include "snapd/runs/plan_mounts.h"

#include "fs/base/directory.h"
#include "fs/base/mount_table.h"
#include "snapd/git/identity.h"
#include "snapd/runs/plan_network.h"
#include "snapd/sandbox/etc_copy.h"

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

int plan_mounts_begin(const struct caller *caller, const struct workspace *workspace,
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

int plan_mounts_finish(const struct caller *caller, const char *origin, const struct tree *tree,
                       struct plan *plan)
{
    TRY(plan_git(caller, origin, tree, plan));
    TRY(plan_name_server(plan, tree) ?: finish_host_mounts(plan));
    TRY(plan_scratch(plan, tree, caller->error));
    return plan_private(plan, caller->error);
}
