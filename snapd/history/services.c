#include "snapd/history/services.h"

#include "fs/base/clock.h"
#include "snapd/history/plan.h"
#include "snapd/history/run_report.h"
#include "snapd/history/secrets.h"
#include "snapd/history/standby.h"

#define LOOK_AGAIN (50 * MILLISECOND)

/* Lets the lock go for a moment, or until a run of the workspace has ended. */
static int pause_on(struct workspace *workspace, const struct patience *patience)
{
    struct timespec deadline = clock_timespec(clock_steady() + LOOK_AGAIN);
    pthread_cond_clockwait(&workspace->run_ended, &workspace->lock, CLOCK_MONOTONIC, &deadline);
    return patience && patience->has_run_out(patience->context) ? -ECANCELED : 0;
}

int service_wait(const struct caller *caller, const char *id, const struct patience *patience,
                 json_int_t *number)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(run_lookup(caller, id, number, &record));
    for (struct run *run = run_open_live(caller->history, *number, record, &workspace);
         run && !run->recorded; run = runs_find(workspace, *number))
        TRY(pause_on(workspace, patience));
    return store_sync(caller->history->store);
}

static void stop_one(struct run *run)
{
    struct workspace *workspace = run->workspace;
    json_int_t number = run->number;
    sandbox_stop(&run->sandbox);
    while (runs_find(workspace, number))
        pause_on(workspace, NULL);
}

int service_kill(const struct caller *caller, const char *id, int signal, json_int_t *number)
{
    AUTO_JSON json_t *record = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(run_lookup(caller, id, number, &record));
    struct run *run = run_open_live(caller->history, *number, record, &workspace);
    if (!run && signal)
        return FAIL_HINT(caller->error, -ENOENT, "snapfs ps lists the live runs", "r%lld has ended",
                         *number);
    if (signal)
        sandbox_signal(&run->sandbox, signal);
    else if (run)
        stop_one(run);
    return store_sync(caller->history->store);
}

int service_logs(const struct caller *caller, const char *id, const struct patience *follow,
                 transcript_reader *take, void *context)
{
    AUTO_JSON json_t *record = NULL;
    json_int_t number;
    TRY(run_lookup(caller, id, &number, &record));
    AUTO_TRANSCRIPT struct transcript transcript;
    transcript_open_kept(caller->history, number, record, &transcript);
    for (bool live = follow;;) {
        TRY(transcript_read(&transcript, take, context));
        if (!live)
            return 0;
        AUTO_WORKSPACE struct workspace *workspace = NULL;
        live = run_open_live(caller->history, number, record, &workspace);
        TRY(live ? pause_on(workspace, follow) : 0);
    }
}

static int stop_all(struct workspace *workspace, void *result)
{
    json_t *stopped = json_object_get(result, "stopped");
    size_t earlier = json_array_size(stopped);
    for (const struct run *run = workspace->runs; run; run = run->next)
        if (json_array_insert_new(stopped, earlier, json_sprintf("r%lld", run->number)) < 0)
            return -ENOMEM;
    runs_stop(workspace);
    standby_drop(workspace);
    if (json_text(result, "workspace"))
        return 0; /* a throwaway fork */
    return json_put(result, "workspace", json_string(workspace->record.name))
               ?: workspace_sync(workspace);
}

int services_stop(const struct caller *caller, const char *workspace, json_t **out)
{
    AUTO_JSON json_t *result = json_pack("{s:n, s:[]}", "workspace", "stopped");
    TRY(result ? runs_each_home(caller, workspace, stop_all, result) : -ENOMEM);
    *out = STEAL(result);
    return store_sync(caller->history->store);
}

void revival_release(struct revival *revival)
{
    json_decref(revival->record);
    strings_free(&revival->secrets);
}

void revivals_free(struct buf *revivals)
{
    BUF_EACH (struct revival, revival, revivals)
        revival_release(revival);
    buf_free(revivals);
}

/* A run with --discard is repeated on another fork of the same workspace. */
static int find_home(struct history *history, const json_t *record, struct workspace_record *out,
                     struct error *error)
{
    TRY(record_load(history->store, id_parse(json_text(record, "workspace")), out));
    if (json_flag(json_object_get(record, "options"), "discard")) {
        record_release(out);
        TRY(record_load(history->store, out->parent, out));
    }
    return out->removed ? FAIL(error, -ENOENT, "the run's workspace, %s, was removed", out->name)
                        : 0;
}

int revival_environment(const struct revival *revival, struct buf *out)
{
    BUF_EACH (char *, secret, &revival->secrets)
        TRY(strings_add(out, *secret));
    return json_to_strings(json_object_get(revival->record, "environment"), out);
}

/* Given a workspace, which is locked, only finds out whether the run could be planned there. */
static int revive(struct history *history, const struct revival *revival, struct workspace *trial,
                  json_int_t *number, struct error *error)
{
    AUTO_RECORD struct workspace_record home = {0};
    AUTO_STRINGS struct buf environment = {0};
    AUTO_PLAN struct plan plan = {0};
    json_t *options = json_object_get(revival->record, "options");
    TRY(find_home(history, revival->record, &home, error));
    TRY(json_put(options, "detach", json_true()) ?: revival_environment(revival, &environment));
    struct caller caller = {history, NULL, strings_array(&environment), error};
    if (trial)
        return plan_make(&caller, trial, options, &plan);
    struct run *run;
    TRY(run_start(&caller,
                  &(struct run_request){.workspace = home.name,
                                        .command = json_object_get(revival->record, "command"),
                                        .options = options,
                                        .exact = true},
                  &run));
    *number = run->number;
    return run_detach(run);
}

static int copy_secrets(const struct run *run, struct buf *out)
{
    BUF_EACH (char *, secret, &run->secrets)
        TRY(strings_add(out, *secret));
    return 0;
}

/*
 * The caller's secrets are preferred, as a restart is how a new token reaches a service. But the
 * record is put right with the old ones, which may be words that merely happened to occur in it.
 */
static int stop_for_restart(const struct caller *caller, const json_t *record,
                            struct revival *revival)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_STRINGS struct buf known = {0};
    struct run *run = run_open_live(caller->history, revival->number, record, &workspace);
    if (run && run->replaced)
        return FAIL(caller->error, -EBUSY, "r%lld is being restarted already", run->number);
    for (char *const *variable = caller->environment; *variable; variable++)
        TRY(strings_add(&known, *variable));
    TRY(run ? copy_secrets(run, &known) : 0);
    TRY(secrets_gather(json_object_get(json_object_get(record, "options"), "secret"),
                       strings_array(&known), &revival->secrets, caller->error));
    revival->record = secrets_reveal(run ? &run->secrets : &revival->secrets, record);
    if (!run)
        return 0;
    TRY(revive(caller->history, revival, workspace, NULL, caller->error));
    run->replaced = true;
    stop_one(run);
    return 0;
}

int service_restart(const struct caller *caller, const char *id, json_int_t *previous,
                    json_int_t *number)
{
    AUTO(revival_release) struct revival revival = {0};
    AUTO_JSON json_t *record = NULL;
    TRY(run_lookup(caller, id, &revival.number, &record));
    TRY(stop_for_restart(caller, record, &revival));
    *previous = revival.number;
    return revive(caller->history, &revival, NULL, number, caller->error);
}

int revivals_note(const struct workspace *workspace, struct buf *out)
{
    for (struct run *run = workspace->runs; run; run = run->next) {
        if (!run->detached || run->replaced)
            continue;
        TRY(buf_add(out, &(struct revival){.number = run->number}, sizeof(struct revival)));
        struct revival *revival = BUF_LAST(out, struct revival);
        revival->record = secrets_reveal(&run->secrets, run->record);
        TRY(revival->record ? copy_secrets(run, &revival->secrets) : -ENOMEM);
        run->replaced = true;
    }
    return 0;
}

int revivals_start(struct history *history, const struct buf *revivals, json_t *rows)
{
    for (size_t i = BUF_COUNT(revivals, struct revival); i-- > 0;) {
        const struct revival *revival = BUF_ITEMS(revivals, struct revival) + i;
        struct error error = {0};
        json_int_t number = 0;
        int r = revive(history, revival, NULL, &number, &error);
        TRY(json_push(rows, json_pack("{s:o, s:o, s:o}", "previous",
                                      json_sprintf("r%lld", revival->number), "run",
                                      r < 0 ? json_null() : json_sprintf("r%lld", number), "error",
                                      json_bytes(r == 0           ? NULL
                                                 : *error.message ? error.message
                                                                  : error_text(r)))));
    }
    return 0;
}
