#include "snapd/health/doctor.h"

#include "fs/base/apparmor.h"
#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/fuse/mount.h"
#include "fs/tree/inode.h"
#include "snapd/core/options.h"
#include "snapd/images/tool.h"
#include "snapd/runs/plan.h"
#include "snapd/sandbox/id_range.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/workspace.h"

#define LOW_SPACE (64 * MIB)

/* A check leaves its finding in the error's message, whether it passes or not. */
static int check_store(const struct caller *caller, struct error *finding)
{
    struct daemon *daemon = caller->daemon;
    struct statvfs space;
    TRY(store_statvfs(daemon->store, &space));
    uint64_t available = (uint64_t)space.f_bavail * space.f_frsize;
    error_format(finding, 0, "%s, with %llu MiB free", daemon->path,
                 (unsigned long long)(available / MIB));
    if (available >= LOW_SPACE)
        return store_sync(daemon->store);
    error_hint(finding, "free some space on that filesystem");
    return -ENOSPC;
}

static int mount_scratch(struct volume *volume, const char *path, struct error *finding)
{
    {
        LOCKED_TREE(tree, volume);
        TRY(inode_make_root(tree, AREA_PROJECT, 0700));
    }
    struct mount *mount;
    TRY(mount_start(volume, path, false, &mount, finding));
    /* A forced stop succeeds even if the mount stays behind, but it leaves the reason. */
    TRY(mount_stop(mount, true, finding));
    return *finding->message ? -ENOTSUP : 0;
}

static int check_fuse(const struct caller *caller, struct error *finding)
{
    struct daemon *daemon = caller->daemon;
    AUTO(volume_closep) struct volume *volume = NULL;
    AUTO_BUF struct buf path = {0};
    TRY(volume_open(daemon->engine, NULL, &volume));
    TRY(workspace_default_mount(daemon, phrase(".doctor-%s", id_random().text).text, &path));
    TRY(make_directories(path.data, 0700));
    int r = mount_scratch(volume, path.data, finding);
    rmdir(path.data);
    TRY(r);
    return path_is_within(path.data, daemon->path)
               ? FAIL(finding, 0, "a test mount worked")
               : FAIL(finding, 0,
                      "a test mount worked in /tmp, as AppArmor allows none in the store");
}

static bool bubblewrap_is_confined(void)
{
    return apparmor_has_profile("bwrap-userns-restrict") && access(OWN_BUBBLEWRAP, X_OK) < 0;
}

static int check_sandbox(const struct caller *caller, struct error *finding)
{
    struct daemon *daemon = caller->daemon;
    AUTO_PLAN struct plan plan = {0};
    AUTO(keeper_releasep) struct keeper *keeper = NULL;
    AUTO(sandbox_release) struct sandbox sandbox = SANDBOX_INIT;
    TRY(plan_make(&(struct caller){daemon, NULL, caller->environment, .error = finding}, NULL,
                  &no_options, &plan));
    struct id name = id_random();
    struct sandbox_spec spec = plan_spec(&plan, name.text);
    spec.argv = (char *[]){"/bin/true", NULL};
    TRY(keeper_start(&(struct keeper_spec){.store = daemon->path}, &keeper, finding));
    TRY(sandbox_config_make(&spec.view, &spec.limits, &sandbox.config));
    TRY(sandbox_build(keeper, daemon->cgroups, &spec, &sandbox, finding));
    TRY(sandbox_begin(daemon->cgroups, &spec, &sandbox, finding)
            ?: sandbox_await_start(&sandbox, spec.directory, finding));
    struct outcome outcome = sandbox_await_outcome(&sandbox);
    if (outcome.ending != ENDED_EXIT || outcome.code != 0)
        return FAIL(finding, -EIO, "/bin/true failed in a sandbox");
    return bubblewrap_is_confined()
               ? FAIL_HINT(finding, 0, BUBBLEWRAP_CURE,
                           "a test command ran, but AppArmor's profile for bubblewrap denies the "
                           "capabilities that --nested and an image's root need")
               : FAIL(finding, 0, "a test command ran");
}

/* Images run with one user too, so this never fails. */
static int check_users(const struct caller *caller, struct error *finding)
{
    (void)caller;
    struct id_range range;
    struct error lack = {0};
    id_range_forget_failure();
    if (id_range_open(&range, &lack) == 0)
        return FAIL(finding, 0, "an image can have %u users", range.uids);
    return FAIL_HINT(finding, 0, lack.hint, "an image has one user, as %s", lack.message);
}

/* Runs work without cgroups, so this is no check that could fail. */
static json_t *describe_limits(struct cgroups *cgroups)
{
    AUTO_JSON json_t *limits = json_object();
    bool all = true;
    for (enum controller i = 0; i < CONTROLLERS; i++) {
        bool can = sandbox_can_limit(cgroups, i);
        all &= can;
        if (json_put(limits, limit_option(i)->flag, json_boolean(can)) < 0)
            return NULL;
    }
    const char *method = cgroups_version(cgroups, CONTROL_MEMORY) ? "cgroup" : "watching";
    return json_put(limits, "memory_by", json_string(method)) < 0 ||
                   json_put(limits, "hint", json_bytes(all ? NULL : cgroups_hint(cgroups))) < 0
               ? NULL
               : STEAL(limits);
}

/* Each is needed by one feature, so one that is missing fails no check. */
static int add_programs(const struct caller *caller, json_t *result)
{
    AUTO_JSON json_t *rows = json_array();
    for (enum optional_program program = 0; program < OPTIONAL_PROGRAMS; program++) {
        AUTO_TOOL struct tool tool = {0};
        struct error finding = {0};
        struct caller quiet = *caller;
        quiet.error = &finding;
        bool found = tool_find(&quiet, program, NULL, &tool) == 0;
        TRY(json_push(rows, json_pack("{s:s, s:b, s:o, s:o}", "name", program_name(program),
                                      "found", found, "message",
                                      json_bytes(found ? tool.program.data : finding.message),
                                      "hint", json_bytes(finding.hint))));
    }
    return json_put(result, "programs", STEAL(rows));
}

int doctor_examine(const struct caller *caller, json_t **out)
{
    static const struct {
        const char *name;
        int (*check)(const struct caller *caller, struct error *finding);
    } checks[] = {{"store", check_store},
                  {"fuse", check_fuse},
                  {"sandbox", check_sandbox},
                  {"users", check_users}};
    AUTO_JSON json_t *results = json_array();
    bool all_ok = true;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct error finding = {0};
        int r = checks[i].check(caller, &finding);
        all_ok &= r == 0;
        TRY(json_push(results,
                      json_pack("{s:s, s:b, s:o, s:o}", "name", checks[i].name, "ok", r == 0,
                                "message",
                                json_bytes(*finding.message ? finding.message : error_text(r)),
                                "hint", json_bytes(finding.hint))));
    }

    *out = json_pack("{s:b, s:O, s:o}", "ok", all_ok, "checks", results, "limits",
                     describe_limits(caller->daemon->cgroups));
    return add_programs(caller, *out);
}
