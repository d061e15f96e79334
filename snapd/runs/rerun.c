#include "snapd/runs/rerun.h"

#include "client/proto/wire.h"
#include "snapd/runs/plan.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/services.h"

void rerun_release(struct rerun *rerun)
{
    json_decref(rerun->record);
    strings_free(&rerun->secrets);
}

void reruns_free(struct reruns *reruns)
{
    ARRAY_EACH (rerun, reruns)
        rerun_release(rerun);
    ARRAY_FREE(reruns);
}

/* A run with --discard is repeated on another fork of the same workspace. */
static int find_home(struct daemon *daemon, const json_t *record, struct workspace_record *out,
                     struct error *error)
{
    TRY(record_load(daemon->store, id_parse(json_text(record, "workspace")), out));
    if (json_flag(json_object_get(record, "options"), "discard")) {
        record_release(out);
        TRY(record_load(daemon->store, out->parent, out));
    }
    return out->removed ? FAIL(error, -ENOENT, "the run's workspace, %s, was removed", out->name)
                        : 0;
}

int rerun_environment(const struct rerun *rerun, struct strings *out)
{
    ARRAY_EACH (secret, &rerun->secrets)
        TRY(strings_add(out, *secret));
    return json_to_strings(json_object_get(rerun->record, "environment"), out)
               ?: json_to_strings(json_object_get(rerun->record, "git_environment"), out);
}

/* Given a workspace, which is locked, only finds out whether the run could be planned there. */
static int rerun_start(struct daemon *daemon, const struct rerun *rerun, struct workspace *trial,
                       json_int_t *number, struct error *error)
{
    AUTO_RECORD struct workspace_record home = {0};
    AUTO_STRINGS struct strings environment = {0};
    AUTO_PLAN struct plan plan = {0};
    json_t *options = json_object_get(rerun->record, "options");
    TRY(find_home(daemon, rerun->record, &home, error));
    TRY(json_put(options, "detach", json_true()) ?: rerun_environment(rerun, &environment));
    struct caller caller = {daemon, NULL, strings_array(&environment), error,
                            json_text(rerun->record, "client")};
    if (trial)
        return plan_make(&caller, trial, options, &plan);
    struct run *run;
    TRY(run_start(&caller,
                  &(struct run_request){.workspace = home.name,
                                        .command = json_object_get(rerun->record, "command"),
                                        .options = options,
                                        .exact = true},
                  &run));
    *number = run->number;
    bool executes = run->detached;
    TRY(run_detach(run));
    return executes
               ? 0
               : FAIL(error, -ENOENT,
                      "its command cannot be executed; \"snapfs logs r%lld\" says why", *number);
}

static int copy_secrets(const struct run *run, struct strings *out)
{
    ARRAY_EACH (secret, &run->secrets)
        TRY(strings_add(out, *secret));
    return 0;
}

/*
 * The caller's secrets are preferred, as a restart is how a new token reaches a service. But the
 * record is put right with the old ones, which may be words that merely happened to occur in it.
 */
static int stop_for_restart(const struct caller *caller, const json_t *record, struct rerun *rerun)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_STRINGS struct strings known = {0};
    struct run *run = run_open_live(caller->daemon, rerun->number, record, &workspace);
    if (run && run->replaced)
        return FAIL(caller->error, -EBUSY, "r%lld is being restarted already", run->number);
    for (char *const *variable = caller->environment; *variable; variable++)
        TRY(strings_add(&known, *variable));
    TRY(run ? copy_secrets(run, &known) : 0);
    TRY(secrets_gather(json_object_get(json_object_get(record, "options"), "secret"),
                       strings_array(&known), &rerun->secrets, caller->error));
    rerun->record = secrets_reveal(run ? &run->secrets : &rerun->secrets, record);
    if (!run)
        return 0;
    TRY(rerun_start(caller->daemon, rerun, workspace, NULL, caller->error));
    run->replaced = true;
    service_stop_run(run);
    return 0;
}

int run_restart(const struct caller *caller, const char *id, json_int_t *previous,
                json_int_t *number)
{
    AUTO(rerun_release) struct rerun rerun = {0};
    AUTO_JSON json_t *record = NULL;
    TRY(run_lookup(caller, id, &rerun.number, &record));
    TRY(stop_for_restart(caller, record, &rerun));
    *previous = rerun.number;
    return rerun_start(caller->daemon, &rerun, NULL, number, caller->error);
}

int reruns_note(const struct workspace *workspace, struct reruns *out)
{
    ASSERT(holds_mutex(&workspace->lock));
    for (struct run *run = workspace->runs; run; run = run->next) {
        if (!run->detached || run->replaced)
            continue;
        TRY(ARRAY_PUSH(out, (struct rerun){.number = run->number}));
        struct rerun *rerun = ARRAY_LAST(out);
        rerun->record = secrets_reveal(&run->secrets, run->record);
        TRY(rerun->record ? copy_secrets(run, &rerun->secrets) : -ENOMEM);
        run->replaced = true;
    }
    return 0;
}

int reruns_start(struct daemon *daemon, const struct reruns *reruns, json_t *rows)
{
    ASSERT(may_take(LOCK_REMOVAL));
    for (size_t i = reruns->count; i-- > 0;) {
        const struct rerun *rerun = reruns->items + i;
        struct error error = {0};
        json_int_t number = 0;
        int r = rerun_start(daemon, rerun, NULL, &number, &error);
        AUTO_JSON json_t *problem = r < 0 ? wire_error(r, &error) : NULL;
        TRY(json_push(rows, json_pack("{s:o, s:o, s:O?}", "previous", run_name_json(rerun->number),
                                      "run", run_name_json(r < 0 ? 0 : number), "error",
                                      json_object_get(problem, "error"))));
    }
    return 0;
}
