#include "snapd/replay/replay.h"

#include "fs/base/clock.h"
#include "snapd/replay/compare.h"
#include "snapd/replay/debugger.h"
#include "snapd/replay/experiment.h"
#include "snapd/replay/relocate.h"
#include "snapd/replay/supply.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/runs/rerun.h"
#include "snapd/runs/secrets.h"
#include "snapd/up/for_run.h"
#include "snapd/up/up.h"

#include <signal.h>

enum {
    USUAL_ATTEMPTS = 100,
    /* A recording's replay may take so many times as long as it did, and so much longer still. */
    SLOWDOWN = 20,
    SLACK_MS = 60 * 1000,
};

struct replay {
    struct finished_run original; /* with its secrets masked */
    struct rerun rerun;           /* the same, with them revealed */
    struct strings environment;
    struct buf ref, fork_name;
    struct caller caller; /* with the original's environment */
    struct up_request services;
    struct run_request request; /* borrows from all the above */
    bool has_failed, is_identical;
};

static void replay_release(struct replay *replay)
{
    finished_run_close(&replay->original);
    rerun_release(&replay->rerun);
    strings_free(&replay->environment);
    buf_free(&replay->ref);
    buf_free(&replay->fork_name);
}

static int prepare(const struct caller *caller, const struct replay_request *request,
                   struct replay *replay)
{
    struct run_record *original = &replay->original.record;
    struct rerun *rerun = &replay->rerun;
    TRY(run_lookup_original(caller, request->run, original));
    TRY(secrets_look_up(&original->options.secret, caller->environment, &rerun->secrets,
                        caller->error));
    TRY(supply_variables(caller, request->env, original, &rerun->secrets));
    TRY(run_record_copy(original, &rerun->record));
    TRY(secrets_reveal_record(&rerun->secrets, &rerun->record));
    TRY(request->on ? relocate_run(caller, request->on, &rerun->record) : 0);
    TRY(rerun_environment(rerun, &replay->environment));
    /* Nothing is to reach a replay from outside, and the port may well be taken. */
    strings_free(&rerun->record.options.publish);
    TRY(buf_printf(&replay->fork_name, "r%lld.replay", original->number));
    TRY(request->on ? buf_printf(&replay->ref, "%s", request->on)
                    : buf_printf(&replay->ref, "r%lld@before", original->number));
    replay->caller = *caller;
    replay->caller.environment = strings_array(&replay->environment);
    replay->request = (struct run_request){.workspace = replay->fork_name.data,
                                           .ref = replay->ref.data,
                                           .host_variables = caller->environment,
                                           .command = strings_array(&rerun->record.command),
                                           .options = &rerun->record.options};
    if (original->with_services || original->services.count) {
        replay->services = (struct up_request){
            .options = &rerun->record.options,
            .environment = original->options.pulled ? NULL : caller->environment};
        replay->request.start_services = up_for_run;
        replay->request.services_context = &replay->services;
    }
    return 0;
}

int replay_enter(const struct caller *caller, const struct replay_request *request,
                 const struct run_request *shell, struct run_client client, json_t **report)
{
    AUTO(replay_release) struct replay replay = {0};
    TRY(prepare(caller, request, &replay));
    struct run_options *options = &replay.rerun.record.options;
    recording_clear_options(options);
    free(STEAL(options->timeout));
    struct run_request run = *shell;
    run.workspace = replay.request.workspace;
    run.ref = replay.request.ref;
    run.options = options;
    run.host_variables = replay.request.host_variables;
    run.start_services = replay.request.start_services;
    run.services_context = replay.request.services_context;
    return run_execute(&replay.caller, &run, client, report);
}

static int load_input(const struct replay *replay, struct run_group *group)
{
    const struct run_record *record = &replay->original.record;
    const struct run_input *input = &record->input;
    AUTO_TRANSCRIPT struct transcript transcript = transcript_open(replay->caller.daemon, record);
    AUTO_BUF struct buf masked = {0};
    int cut = TRY(transcript_excerpt(&transcript, STREAM_INPUT, UINT64_MAX, &masked));
    if (input->withheld)
        return FAIL_HINT(
            replay->caller.error, -EINVAL, "replay --shell lets you type it again",
            "r%lld read keys with the echo off, as for a password, so they were not kept",
            record->number);
    if (cut || (input->bytes.is_set && (json_int_t)masked.length != input->bytes.value))
        return FAIL_HINT(replay->caller.error, -EINVAL, "a run keeps 16 times its --keep-output",
                         "not all of the input of r%lld was kept", record->number);
    group->input_ended = !input->bytes.is_set || input->ended;
    return secrets_reveal_bytes(&replay->rerun.secrets, &masked, &group->input);
}

/* Finding where a thread was preempted can make a replay much slower than its recording. */
static json_int_t choose_timeout_ms(const struct run_record *original, bool other_files)
{
    json_int_t own = original->limits.timeout_ms,
               generous = SLOWDOWN * (original->wall_ms.value & UINT32_MAX) + SLACK_MS;
    bool follows_recording = original->recording.seed.is_set && !other_files;
    return own && own < generous && follows_recording && strcmp(original->reason, "timeout") != 0
               ? generous
               : own;
}

static int complete_request(struct replay *replay, bool other_files)
{
    struct run_record *record = &replay->rerun.record;
    struct run_request *request = &replay->request;
    request->terminal = rerun_terminal(&replay->rerun);
    request->merges_errors = record->merges_errors;
    request->replay_of = record->number;
    request->other_files = other_files;
    request->is_sealed = record->recording.logs_network && !other_files;
    if (record->services.count && !other_files) {
        request->start_services = NULL;
        request->services = &record->services;
    }
    request->variables = record->recording.seed.is_set && !other_files ? &record->variables : NULL;
    /* The default timeout depends on how a run is supervised, so it is spelled out. */
    json_int_t timeout = request->debugged ? 0 : choose_timeout_ms(record, other_files);
    return text_set(&record->options.timeout, phrase("%lldms", timeout).text);
}

static int start(struct replay *replay, bool other_files, struct run_group *group)
{
    return complete_request(replay, other_files)
               ?: run_group_start(group, &replay->caller, &replay->request);
}

/*
 * Events from outside the run are not repeated, so a replay that waits for one times out. Its input
 * then ends. It is also stopped if the original was, or if that read from a terminal, whose input
 * cannot end.
 */
static struct run *await_end(const struct run_record *record, struct run_group *group)
{
    json_int_t wall_ms = record->wall_ms.value & UINT32_MAX, signal = record->signal.value;
    struct run *run =
        run_group_next(group, clock_steady() + 2 * wall_ms * MILLISECOND + 2 * SECOND);
    group->input_ended = true;
    if (strcmp(record->reason, "killed") == 0 || strcmp(record->reason, "lost") == 0 ||
        signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGKILL ||
        (record->terminal.rows.is_set && group->input.length))
        run_group_stop(group);
    return run ?: run_group_next(group, INT64_MAX);
}

static int report_comparison(struct replay *replay, json_int_t number, json_t **out)
{
    const struct caller *caller = &replay->caller;
    const struct finished_run *recorded = &replay->original;
    AUTO(finished_run_close) struct finished_run replayed = {0};
    const struct run_record *old = &recorded->record, *new = &replayed.record;
    AUTO_JSON json_t *divergence = NULL, *original = NULL, *missing = NULL;
    AUTO_STRINGS struct strings changed = {0}, unseen = {0};
    TRY(run_record_load(caller->daemon->store, number, &replayed.record));
    TRY(finished_run_open(caller, &replayed));
    TRY(compare_runs(caller->daemon, recorded, &replayed, &replay->rerun.secrets, &divergence));
    replay->is_identical = json_is_null(divergence);
    if (json_is_object(divergence))
        TRY(json_put(divergence, "process", json_incref(new->recording.stray ?: json_null())));
    TRY(supply_list_missing(old, &recorded->before.tree, &replayed.before.tree, &missing));
    TRY(fingerprint_compare(&old->toolchain, &new->toolchain, &changed));
    TRY(old->options.pulled ? fingerprint_take_unseen(&new->toolchain, &changed, &unseen) : 0);
    TRY(run_describe(old, IN_SUMMARY, &original));
    TRY(json_put(original, "recording",
                 old->recording.seed.is_set
                     ? schema_encode(&run_recording_schema, &old->recording, 0)
                     : json_null()));
    *out =
        json_pack("{s:O, s:b, s:O, s:o, s:b, s:b, s:O, s:o}", "original", original, "identical",
                  replay->is_identical, "divergence", divergence, "toolchain_changed",
                  json_strings(&changed), "used_network", run_used_network(old), "overlapped",
                  old->overlapped, "missing", missing, "toolchain_unseen", json_strings(&unseen));
    return *out ? json_put(*out, "network_replayed", json_boolean(replay->request.is_sealed))
                : -ENOMEM;
}

/* Leaves it to the caller to remove the run's throwaway fork. */
static struct phrase keep_fork(struct run *run)
{
    GUARD(&run->workspace->lock);
    run->discards = false;
    return phrase("%s", run->workspace->record.name);
}

/* Unless it is asked for, nothing is repeated that was not recorded or that reached the network. */
static json_int_t attempts_for(const struct replay_request *request,
                               const struct run_record *original)
{

    if (request->attempts.is_set)
        return request->attempts.value;
    return request->on && !run_record_succeeded(original) && original->recording.seed.is_set &&
                   strcmp(original->reason, "killed") != 0 && !run_used_network(original)
               ? USUAL_ATTEMPTS
               : 0;
}

static int check_ended(const struct caller *caller, const struct run_record *original)
{
    return id_is_set(original->after) ? 0
                                      : FAIL_HINT(caller->error, -EBUSY, "wait for it, or kill it",
                                                  "r%lld has not ended", original->number);
}

static int run_and_compare(const struct caller *caller, const struct replay_request *request,
                           struct replay *replay, struct run_group *group, json_int_t *number,
                           json_t **verdict)
{
    TRY(prepare(caller, request, replay));
    replay->services.client = group->client;
    TRY(check_ended(caller, &replay->original.record));
    TRY(finished_run_open(caller, &replay->original));
    TRY(load_input(replay, group));
    TRY(start(replay, request->on, group));
    struct run *run = await_end(&replay->original.record, group);
    *number = run->number;
    replay->has_failed = run_has_failed(run);
    struct phrase fork = keep_fork(run); /* until its files have been compared */
    int r = run_finish(run, caller->error) ?: group->failure ?: report_comparison(replay, *number, verdict);
    discard_workspace(caller->daemon, fork.text);
    return r;
}

/*
 * A pulled run's files may fail here for want of what the push left out, which other files then
 * seem to cure. That is ruled out if they have passed once, or if they fail as was recorded.
 */
static int check_baseline(const struct caller *caller, const struct replay_request *request,
                          int client, struct experiment *experiment)
{
    AUTO(replay_release) struct replay control = {0};
    AUTO_RUN_GROUP struct run_group group = {.client = client};
    AUTO_JSON json_t *verdict = NULL;
    if (!experiment_shows_fix(experiment) || experiment->failures[SIDE_OLD] < experiment->attempts)
        return 0;
    TRY(run_and_compare(caller, request, &control, &group, &(json_int_t){0}, &verdict));
    if (!control.is_identical)
        experiment->doubt = "the old files never pass here, and do not fail as was recorded";
    return 0;
}

static int check_fix(const struct caller *caller, const struct replay_request *request,
                     struct replay *replay, struct run_group *group, json_t *verdict)
{
    const struct run_record *original = &replay->original.record;
    AUTO(replay_release) struct replay old = {0};
    struct experiment experiment = {
        .callers = {[SIDE_OLD] = &old.caller, [SIDE_NEW] = &replay->caller},
        .requests = {[SIDE_OLD] = &old.request, [SIDE_NEW] = &replay->request},
        .limit = attempts_for(request, original),
        .doubt = replay->has_failed ? "the replay on the new files failed too" : NULL};
    if (!experiment.limit)
        return 0;
    struct replay_request on_old_files = {.run = request->run, .env = request->env};
    TRY(prepare(caller, &on_old_files, &old) ?: complete_request(&old, true));
    old.services.client = group->client;
    TRY(experiment_run(group, original->recording.seed, &experiment));
    TRY(original->options.pulled ? check_baseline(caller, &on_old_files, group->client, &experiment)
                                 : 0);
    return experiment_report(&experiment, verdict);
}

int replay_debug(const struct caller *caller, const struct replay_request *request,
                 const char *program, const struct run_request *session, struct run_client client,
                 json_t **report)
{
    AUTO(replay_release) struct replay replay = {0};
    AUTO(debugger_link_close) struct debugger_link link = DEBUGGER_LINK_INIT;
    AUTO_RUN_GROUP struct run_group group = {.client = -1};
    if (request->on)
        return FAIL_HINT(
            caller->error, -EINVAL, "record a failure on those files, and debug that",
            "--gdb cannot be used with --on, since other files cannot follow the recording");
    TRY(prepare(caller, request, &replay));
    TRY(check_ended(caller, &replay.original.record) ?: load_input(&replay, &group));
    TRY(debugger_link_open(&link));
    replay.request.debugged = program ?: "";
    replay.request.given = (struct given_files){{link.tracers}, 1};
    TRY(start(&replay, false, &group));
    struct phrase fork = keep_fork(run_group_first(&group));
    struct run_request gdb = *session;
    gdb.workspace = fork.text;
    gdb.options = &replay.rerun.record.options;
    int r = debugger_run(&replay.caller, &gdb, &link, &group, client, report);
    run_group_release(&group);
    discard_workspace(caller->daemon, fork.text);
    return r;
}

int replay_run(const struct caller *caller, const struct replay_request *request, int client,
               json_int_t *number, json_t **verdict)
{
    AUTO(replay_release) struct replay replay = {0};
    AUTO_RUN_GROUP struct run_group group = {.client = client};
    if (request->attempts.is_set && (!request->on || request->attempts.value < 0))
        return FAIL(caller->error, -EINVAL, "--attempts needs --on, and must be 0 or more");
    return run_and_compare(caller, request, &replay, &group, number, verdict)
               ?: check_fix(caller, request, &replay, &group, *verdict);
}
