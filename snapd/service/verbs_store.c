/* The verbs on the store as a whole. */
#include "config.h"
#include "fs/store/upkeep.h"
#include "snapd/gc/collect.h"
#include "snapd/health/doctor.h"
#include "snapd/health/inspect.h"
#include "snapd/runs/run.h"
#include "snapd/service/verbs.h"

#include <signal.h>

static int report_phase(void *call, enum collect_phase phase)
{
    (void)phase;
    return client_has_gone(call) ? -ECANCELED : 0;
}

/* Both a collection and a check may have the index repaired. */
static int explain_repair(const struct call *call, int result)
{
    return result == -ENODATA
               ? store_explain_lost_catalog(call->caller.daemon->store, call->caller.error)
               : result;
}

static int handle_gc(struct call *call)
{
    struct collect_request request = {.older_than = -1, .progress = report_phase, .context = call};
    TRY(decode_older_than(call, &request.older_than));
    struct collect_result done;
    TRY(explain_repair(call, collect(call->caller.daemon, &request, &done)));
    call->result = json_pack("{s:I, s:I, s:I}", "expired", done.expired, "freed", done.freed,
                             "stored", done.stored);
    return 0;
}

static int handle_df(struct call *call)
{
    return inspect_usage(call->caller.daemon, &call->result);
}

static int handle_fsck(struct call *call)
{
    return explain_repair(call,
                          inspect_damage(call->caller.daemon, flag(call, "repair"), &call->result));
}

static int handle_doctor(struct call *call)
{
    TRY(doctor_examine(&call->caller, &call->result));
    json_t *sandbox;
    if (!flag(call, "sandbox") && !text(call, "workspace"))
        return 0;
    return doctor_describe_sandbox(&call->caller, text(call, "workspace"), &sandbox)
               ?: json_put(call->result, "sandbox", sandbox);
}

static int handle_stats(struct call *call)
{
    return inspect_activity(call->caller.daemon, &call->result);
}

static int handle_status(struct call *call)
{
    call->result = json_pack("{s:b, s:i, s:s, s:o}", "running", true, "pid", getpid(), "version",
                             SNAPFS_VERSION, "store", json_bytes(call->caller.daemon->path));
    return 0;
}

/*
 * Runs write as they end, and the kernel holds mapped pages, so both are flushed before the check.
 */
static bool everything_fits(struct daemon *daemon)
{
    if (engine_lacks_room(daemon->engine))
        return false;
    runs_stop_all(daemon);
    workspaces_save_all(daemon);
    return !engine_lacks_room(daemon->engine);
}

static int handle_shutdown(struct call *call)
{
    if (!flag(call, "force") && !everything_fits(call->caller.daemon))
        return FAIL_HINT(
            call->caller.error, -ENOSPC,
            "free some space first, or give them up: snapfs daemon stop --force",
            "the disk has no room for the latest writes, and stopping would lose them");
    kill(getpid(), SIGTERM);
    return handle_status(call);
}

const struct verb store_verbs[] = {
    {"gc", handle_gc, "older_than:s"},
    {"df", handle_df, ""},
    {"fsck", handle_fsck, "repair:b"},
    {"stats", handle_stats, ""},
    {"doctor", handle_doctor, "workspace:s sandbox:b"},
    {"status", handle_status, ""},
    {"shutdown", handle_shutdown, "force:b"},
    {0},
};
