#include "snapd/up/readiness.h"

#include "fs/base/clock.h"
#include "snapd/runs/ports.h"
#include "snapd/runs/rerun.h"

/* Without `ready`, a service is given this long to fail, or to open the first of its ports. */
#define SETTLING_TIME (500 * MILLISECOND)
#define LISTENING_TIME (5 * SECOND)
#define UNWATCHED_INTERVAL (50 * MILLISECOND)
#define CONNECTING_TIME (100 * MILLISECOND)

/*
 * One run repeats the command, so that the log has one line for it. It prints only the first
 * failure, and gives up on a command that cannot be executed. Not every sleep takes fractions.
 */
static const char probe_script[] =
    "n=0; until sh -c \"$0\"; do s=$?; case $s in 126|127) exit $s;; esac; n=$((n+1)); "
    "exec >/dev/null 2>&1; if [ $n -lt 99 ]; then sleep 0.01; else sleep 0.1; fi || sleep 1; done";

void stop_if_live(struct daemon *daemon, struct id workspace, json_int_t number)
{
    AUTO_WORKSPACE struct workspace *opened = NULL;
    struct run *run =
        run_open_live(daemon, &(struct run_record){number, .workspace = workspace}, &opened);
    if (run)
        run_stop(run);
}

void readiness_release(struct readiness *readiness)
{
    if (readiness->probe)
        stop_if_live(readiness->daemon, readiness->workspace, readiness->probe);
    readiness->probe = 0;
}

static int judge_ended(const struct readiness *readiness, struct error *error)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(run_record_load(readiness->daemon->store, readiness->run, &record));
    if (run_record_succeeded(&record) && (record.service.is_task || record.service.may_end))
        return 1;
    int r = explain_ending(&record, record.service.name, error);
    if (run_record_succeeded(&record))
        error_hint(error, "a service must stay in the foreground, or have linger: true");
    return r;
}

static int judge_probe(const struct readiness *readiness, const char *name, struct error *error)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    TRY(run_record_load(readiness->daemon->store, readiness->probe, &record));
    if (run_record_succeeded(&record))
        return 1;
    int r = explain_ending(&record, phrase("the ready command of %s", name).text, error);
    error_hint(error, "snapfs logs r%lld shows what it printed", readiness->probe);
    return r;
}

int readiness_probe_command(const char *ready, struct strings *out)
{
    return strings_add_array(out, STRING_LIST("sh", "-c", probe_script, ready));
}

/* It has the service's options and variables, and so sees what that sees. */
static int start_probe(struct readiness *readiness, struct rerun *rerun, struct error *error)
{
    struct run_record *record = &rerun->record;
    strings_free(&record->command);
    strings_free(&record->options.publish);
    TRY(readiness_probe_command(record->service.ready, &record->command));
    schema_release(&run_service_schema, &record->service);
    record->service.is_helper = true;
    record->options.linger = SOME_FLAG(false);
    record->follows = false;
    return rerun_start(readiness->daemon, rerun, &readiness->probe, error);
}

static bool accepts(struct keeper *keeper, uint16_t port)
{
    AUTO_CLOSE int fd = ports_connect_in(keeper, port, CONNECTING_TIME);
    return fd >= 0;
}

/* What is seen of a live service under its workspace's lock. */
struct observation {
    struct phrase name;
    bool is_ready, has_command, probe_is_live;
    uint16_t port;
    int64_t patience; /* after which it counts as ready all the same, or 0 */
    int64_t timeout;
    struct keeper *keeper;
    struct rerun rerun; /* if a probe is to be started */
};

static void observation_release(struct observation *observation)
{
    keeper_releasep(&observation->keeper);
    rerun_release(&observation->rerun);
}

/* Returns 0 if the service has ended. */
static int observe(const struct readiness *readiness, struct observation *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(readiness->daemon, readiness->workspace, &workspace));
    const struct run *run = runs_find(workspace, readiness->run);
    if (!run ||
        (run->ended && (run->record.service.is_task || !run_record_succeeded(&run->record))))
        return 0;
    const struct run_service *service = &run->record.service;
    const struct listeners *listeners = gateway_listeners(run->sandbox.gateway);
    out->name = phrase("%s", service->name);
    out->is_ready = run->is_ready;
    if (service->is_task || run->is_ready)
        return 1;
    out->has_command = service->ready;
    out->probe_is_live = readiness->probe && runs_find(workspace, readiness->probe);
    out->port = (uint16_t)service->ready_port;
    out->timeout = service->ready_timeout_ms * MILLISECOND;
    if (!service->ready && !out->port) {
        out->port = listeners->count ? listeners->items->target : 0;
        out->patience = out->port ? LISTENING_TIME : SETTLING_TIME;
        out->timeout = 0;
    }
    out->keeper = out->port ? keeper_hold(run->sandbox.keeper) : NULL;
    return service->ready && !readiness->probe ? rerun_copy(run, &out->rerun) ?: 1 : 1;
}

static int test(struct readiness *readiness, struct observation *seen, struct error *error)
{
    if (seen->has_command)
        return !readiness->probe     ? start_probe(readiness, &seen->rerun, error)
               : seen->probe_is_live ? 0
                                     : judge_probe(readiness, seen->name.text, error);
    return (seen->patience && clock_steady() - readiness->began > seen->patience) ||
           (seen->port && accepts(seen->keeper, seen->port));
}

static int refuse_late(const struct readiness *readiness, const struct observation *seen,
                       struct error *error)
{
    error_format(error, 0, "%s was not ready after %g s: %s", seen->name.text,
                 (double)seen->timeout / (double)SECOND,
                 seen->port
                     ? phrase("nothing listens on port %u", seen->port).text
                     : phrase("its ready command, r%lld, has not passed", readiness->probe).text);
    error_hint(error, "ready_timeout sets the limit");
    return -ESERVICE;
}

static int mark_ready(const struct readiness *readiness)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(readiness->daemon, readiness->workspace, &workspace));
    struct run *run = runs_find(workspace, readiness->run);
    if (run)
        run->is_ready = true;
    return run != NULL;
}

static int assess(struct readiness *readiness, struct error *error)
{
    AUTO(observation_release) struct observation seen = {0};
    readiness->began = readiness->began ?: clock_steady();
    if (!TRY(observe(readiness, &seen)))
        return judge_ended(readiness, error);
    if (seen.is_ready)
        return 1;
    if (TRY(test(readiness, &seen, error)))
        return mark_ready(readiness);
    return seen.timeout && clock_steady() - readiness->began > seen.timeout
               ? refuse_late(readiness, &seen, error)
               : 0;
}

int readiness_check(struct readiness *readiness, struct error *error)
{
    int r = assess(readiness, error);
    if (r != 0)
        readiness_release(readiness);
    if (r == -ESERVICE)
        stop_if_live(readiness->daemon, readiness->workspace, readiness->run);
    return r;
}

static void *check_until_decided(void *argument)
{
    AUTO_FREE struct readiness *readiness = argument;
    while (!readiness->daemon->closing && readiness_check(readiness, &(struct error){0}) == 0)
        clock_sleep(UNWATCHED_INTERVAL);
    count_supervisor(readiness->daemon, -1);
    return NULL;
}

void readiness_hand_over(struct readiness *readiness)
{
    struct readiness *copy = readiness->began ? malloc(sizeof(*copy)) : NULL;
    if (!copy)
        return;
    *copy = *readiness;
    count_supervisor(readiness->daemon, 1);
    if (thread_start_detached(check_until_decided, copy) == 0) {
        readiness->probe = 0;
        return;
    }
    count_supervisor(readiness->daemon, -1);
    free(copy);
}
