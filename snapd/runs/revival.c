#include "snapd/runs/revival.h"

#include "client/proto/wire.h"
#include "snapd/runs/plan.h"
#include "snapd/runs/run_report.h"
#include "snapd/runs/secrets.h"
#include "snapd/runs/services.h"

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
    return json_to_strings(json_object_get(revival->record, "environment"), out)
               ?: json_to_strings(json_object_get(revival->record, "git_environment"), out);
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
    struct caller caller = {history, NULL, strings_array(&environment), error,
                            json_text(revival->record, "client")};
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
    bool executes = run->detached;
    TRY(run_detach(run));
    return executes
               ? 0
               : FAIL(error, -ENOENT,
                      "its command cannot be executed; \"snapfs logs r%lld\" says why", *number);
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
    service_stop_run(run);
    return 0;
}

int revival_restart(const struct caller *caller, const char *id, json_int_t *previous,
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
        AUTO_JSON json_t *problem = r < 0 ? wire_error(r, &error) : NULL;
        TRY(json_push(rows,
                      json_pack("{s:o, s:o, s:O?}", "previous", run_name_json(revival->number),
                                "run", run_name_json(r < 0 ? 0 : number), "error",
                                json_object_get(problem, "error"))));
    }
    return 0;
}
