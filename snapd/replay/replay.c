#include "snapd/replay/replay.h"

#include "fs/base/clock.h"
#include "snapd/core/options.h"
#include "snapd/replay/compare.h"
#include "snapd/replay/supply.h"
#include "snapd/replay/watch.h"
#include "snapd/runs/discard.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/runs/rerun.h"
#include "snapd/runs/run_record.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/secrets.h"

#include <signal.h>

/* The run that is to be repeated, with its secrets put back. */
struct script {
    struct take take;
    struct rerun rerun;
    struct strings environment;
    struct buf ref, stem;
};

#define AUTO_SCRIPT AUTO(script_release)

static void script_release(struct script *script)
{
    take_close(&script->take);
    rerun_release(&script->rerun);
    strings_free(&script->environment);
    buf_free(&script->ref);
    buf_free(&script->stem);
}

/* A replay has no recording of its own, so it stands for the run that it repeated. */
static int find_original(const struct caller *caller, const char *id, struct take *take)
{
    TRY(run_lookup(caller, id, &take->number, &take->record));
    json_int_t original = json_number(take->record, "replay_of");
    if (!original)
        return 0;
    json_decref(STEAL(take->record));
    return run_lookup(caller, run_name(original).text, &take->number, &take->record);
}

static int script_open(const struct caller *caller, const struct replay_request *request,
                       struct script *script)
{
    struct take *take = &script->take;
    TRY(find_original(caller, request->run, take));
    TRY(secrets_gather(json_object_get(json_object_get(take->record, "options"), "secret"),
                       caller->environment, &script->rerun.secrets, caller->error));
    TRY(supply_variables(caller, request->env, take->record, &script->rerun.secrets));
    script->rerun.record = secrets_reveal(&script->rerun.secrets, take->record);
    TRY(script->rerun.record ? rerun_environment(&script->rerun, &script->environment) : -ENOMEM);
    /* Nothing is to reach a replay from outside, and the port may well be taken. */
    json_object_del(json_object_get(script->rerun.record, "options"), "publish");
    TRY(buf_printf(&script->stem, "r%lld.replay", take->number));
    return request->on ? buf_printf(&script->ref, "%s", request->on)
                       : buf_printf(&script->ref, "r%lld@before", take->number);
}

static struct run_request request_of(const struct script *script)
{
    return (struct run_request){.workspace = script->stem.data,
                                .ref = script->ref.data,
                                .command = json_object_get(script->rerun.record, "command"),
                                .options = json_object_get(script->rerun.record, "options")};
}

static struct caller caller_of(const struct script *script, const struct caller *asker)
{
    return (struct caller){asker->daemon, asker->directory, strings_array(&script->environment),
                           asker->error, asker->client};
}

int replay_enter(const struct caller *caller, const struct replay_request *request,
                 const struct run_request *shell, struct run **out)
{
    AUTO_SCRIPT struct script script = {0};
    TRY(script_open(caller, request, &script));
    struct run_request run = request_of(&script);
    run.command = shell->command;
    run.is_shell = shell->is_shell;
    run.terminal = shell->terminal;
    run.merges_errors = shell->merges_errors;
    json_object_del(run.options, "record");
    json_object_del(run.options, "seed");
    json_object_del(run.options, "timeout");
    struct caller original = caller_of(&script, caller);
    return run_start(&original, &run, out);
}

static int load_input(const struct caller *caller, const struct script *script, struct watch *watch)
{
    const struct take *take = &script->take;
    const json_t *summary = json_object_get(take->record, "input");
    AUTO_TRANSCRIPT struct transcript transcript;
    AUTO_BUF struct buf masked = {0};
    transcript_open_kept(caller->daemon, take->number, take->record, &transcript);
    int cut = transcript_excerpt(&transcript, STREAM_INPUT, UINT64_MAX, &masked);
    TRY(cut);
    if (json_flag(summary, "withheld"))
        return FAIL_HINT(
            caller->error, -EINVAL, "replay --shell lets you type it again",
            "r%lld read keys with the echo off, as for a password, so they were not kept",
            take->number);
    if (cut || (summary && (json_int_t)masked.length != json_number(summary, "bytes")))
        return FAIL_HINT(caller->error, -EINVAL, "a run keeps 16 times its --keep-output",
                         "not all of the input of r%lld was kept", take->number);
    watch->input_ended = !summary || json_flag(summary, "ended");
    return secrets_reveal_bytes(&script->rerun.secrets, &masked, &watch->input);
}

static struct terminal terminal_of(const json_t *record)
{
    const json_t *terminal = json_object_get(record, "terminal");
    return (struct terminal){json_is_object(terminal), (uint16_t)json_number(terminal, "rows"),
                             (uint16_t)json_number(terminal, "columns")};
}

static int start(const struct caller *caller, const struct script *script, bool other_files,
                 struct watch *watch)
{
    struct run_request request = request_of(script);
    request.terminal = terminal_of(script->rerun.record);
    request.merges_errors = json_flag(script->rerun.record, "merges_errors");
    request.replay_of = script->take.number;
    request.other_files = other_files;
    /* The default depends on how a run is supervised. */
    json_int_t timeout = json_number(json_object_get(script->rerun.record, "limits"), "timeout_ms");
    TRY(json_put(request.options, "timeout", json_sprintf("%lldms", timeout)));
    struct caller original = caller_of(script, caller);
    return watch_start(watch, &original, &request);
}

/*
 * What came from outside the run is not repeated, so the replay is not left to wait for it: once it
 * has had ample time its input ends, and it is stopped if the run was, or was typed to on a
 * terminal, whose input cannot end.
 */
static struct run *await_end(const json_t *record, struct watch *watch)
{
    json_int_t wall_ms = json_number(record, "wall_ms") & UINT32_MAX;
    struct run *run = watch_next(watch, clock_steady() + 2 * wall_ms * MILLISECOND + 2 * SECOND);
    const char *reason = json_text(record, "reason") ?: "";
    watch->input_ended = true;
    json_int_t signal = json_number(record, "signal");
    if (strcmp(reason, "killed") == 0 || strcmp(reason, "lost") == 0 || signal == SIGINT ||
        signal == SIGTERM || signal == SIGHUP || signal == SIGKILL ||
        (terminal_of(record).wanted && watch->input.length))
        watch_stop(watch);
    return run ?: watch_next(watch, INT64_MAX);
}

static bool used_network(const json_t *record)
{
    size_t i;
    const json_t *entry;
    json_array_foreach (json_object_get(record, "network"), i, entry)
        if (strcmp(json_text(entry, "verdict") ?: "", "allowed") == 0)
            return true;
    return options_host_network(json_object_get(record, "options")) ||
           json_array_size(json_object_get(record, "published"));
}

static int judge(const struct caller *caller, const struct script *script, struct take *replayed,
                 json_t **out)
{
    const struct take *recorded = &script->take;
    AUTO_JSON json_t *divergence = NULL, *original = NULL, *missing = NULL;
    TRY(catalog_get(caller->daemon->store, KEY_RUN(replayed->number), &replayed->record));
    TRY(take_open(caller, replayed));
    TRY(compare_takes(caller->daemon, recorded, replayed, &script->rerun.secrets, &divergence));
    const json_t *old = recorded->record, *new = replayed->record;
    json_t *mismatch = json_object_get(json_object_get(new, "recording"), "stray");
    if (json_is_object(divergence))
        TRY(json_put(divergence, "process", json_incref(mismatch ?: json_null())));
    TRY(supply_list_missing(old, &recorded->before.tree, &replayed->before.tree, &missing));
    TRY(run_describe(recorded->number, old, &original));
    TRY(json_put(original, "recording",
                 json_incref(json_object_get(old, "recording") ?: json_null())));
    *out = json_pack(
        "{s:O, s:b, s:O, s:o, s:b, s:b, s:O}", "original", original, "identical",
        json_is_null(divergence), "divergence", divergence, "toolchain_changed",
        fingerprint_compare(json_object_get(old, "toolchain"), json_object_get(new, "toolchain")),
        "used_network", used_network(old), "overlapped", json_flag(old, "overlapped"), "missing",
        missing);
    return *out ? 0 : -ENOMEM;
}

/* The fork stays until its files have been compared. */
static int conclude(const struct caller *caller, const struct script *script, struct run *run,
                    int failure, json_t **verdict)
{
    AUTO_TAKE struct take replayed = {.number = run->number};
    char fork[WORKSPACE_NAME_MAX + 1];
    run_keep_fork(run, fork);
    int r = run_finish(run, caller->error) ?: failure ?: judge(caller, script, &replayed, verdict);
    discard_workspace(caller->daemon, fork);
    return r;
}

int replay_run(const struct caller *caller, const struct replay_request *request, int client,
               json_int_t *number, json_t **verdict)
{
    AUTO_SCRIPT struct script script = {0};
    AUTO_WATCH struct watch watch = {.client = client};
    TRY(script_open(caller, request, &script));
    if (!json_text(script.rerun.record, "after"))
        return FAIL_HINT(caller->error, -EBUSY, "wait for it, or kill it",
                         "r%lld has not ended, so there is nothing to compare with",
                         script.take.number);
    TRY(take_open(caller, &script.take));
    TRY(load_input(caller, &script, &watch));
    TRY(start(caller, &script, request->on, &watch));
    struct run *run = await_end(script.rerun.record, &watch);
    *number = run->number;
    return conclude(caller, &script, run, watch.failure, verdict);
}
