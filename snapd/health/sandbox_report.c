/* `doctor --sandbox`: the paths, variables and network that a run would get. */
#include "snapd/core/options.h"
#include "snapd/health/doctor.h"
#include "snapd/runs/plan.h"
#include "snapd/workspace/workspace.h"

static int add_path(json_t *paths, const char *path, const char *kind)
{
    return json_push(paths, json_pack("{s:o, s:s}", "path", json_bytes(path), "kind", kind));
}

static int list_paths(const struct plan *plan, json_t *paths)
{
    static const char *const kinds[] = {[HOST_MOUNT_SYSTEM] = "system",
                                        [HOST_MOUNT_TOOLCHAIN] = "toolchain",
                                        [HOST_MOUNT_GIT] = "git",
                                        [HOST_MOUNT_REQUESTED] = "ro",
                                        [HOST_MOUNT_HIDDEN] = "hidden"};
    /* An image has its own of the last two. */
    static const char *const own[] = {"/dev", "/proc", "/run", "/var/tmp"};
    for (size_t i = 0; i < plan->layout.count; i++)
        TRY(add_path(paths, plan->layout.areas[i].target.data, "workspace"));
    for (size_t i = 0; i < COUNT_OF(own) - (plan->in_image ? 2 : 0); i++)
        TRY(add_path(paths, own[i], "private"));
    ARRAY_EACH (device, &plan->devices)
        TRY(add_path(paths, *device, "device"));
    TRY(add_path(paths, "/sys", "system"));
    TRY(plan->in_image ? 0 : add_path(paths, "/etc", "system"));
    for (size_t i = 0; i < GENERATED_FILES && !plan->in_image; i++)
        TRY(add_path(paths, generated_paths[i], "generated"));
    ARRAY_EACH (file, &plan->toolchains.files)
        TRY(add_path(paths, file->path, "generated"));
    ARRAY_EACH (file, &plan->toolchains.carried.files)
        TRY(host_mounts_contain(&plan->host_mounts, file->path)
                ? 0
                : add_path(paths, file->path, "generated"));
    ARRAY_EACH (host_mount, &plan->host_mounts) {
        TRY(add_path(paths, host_mount->path, kinds[host_mount->kind]));
        TRY(host_mount->is_aside ? add_path(paths, host_mount_source(host_mount), "toolchain") : 0);
    }
    return 0;
}

int doctor_describe_sandbox(const struct caller *caller, const char *workspace, json_t **out)
{
    AUTO_WORKSPACE struct workspace *opened = NULL;
    AUTO_PLAN struct plan plan = {0};
    TRY(workspace ? workspace_open(caller, workspace, &opened) : 0);
    const struct run_options *options = config_options(opened ? opened->record.config : NULL);
    TRY(plan_make(caller, opened, options, &plan));
    AUTO_JSON json_t *paths = json_array(), *variables = json_array();
    TRY(list_paths(&plan, paths));
    ARRAY_EACH (variable, &plan.env)
        TRY(json_push(variables, json_stringn_nocheck(*variable, strcspn(*variable, "="))));
    *out = json_pack("{s:O, s:O, s:s, s:o}", "paths", paths, "variables", variables, "net",
                     options_host_network(options) ? "host" : "none", "allow",
                     json_strings(&options->allow));
    return *out ? 0 : -ENOMEM;
}
