#include "snapd/runs/rerun.h"

#include "snapd/runs/control.h"
#include "snapd/runs/plan.h"
#include "snapd/runs/secrets.h"

void rerun_release(struct rerun *rerun)
{
    run_record_release(&rerun->record);
    strings_free(&rerun->secrets);
    strings_free(&rerun->host_variables);
}

void reruns_free(struct reruns *reruns)
{
    ARRAY_EACH (rerun, reruns)
        rerun_release(rerun);
    ARRAY_FREE(reruns);
}

/* A run with --discard is repeated on another fork of the same workspace. */
static int find_workspace(struct daemon *daemon, const struct run_record *record,
                          struct workspace_record *out, struct error *error)
{
    TRY(record_load(daemon->store, record->workspace, out));
    if (record->options.discard.value) {
        struct id parent = out->parent;
        record_release(out);
        TRY(record_load(daemon->store, parent, out));
    }
    return out->removed ? FAIL(error, -ENOENT, "the run's workspace, %s, was removed", out->name)
                        : 0;
}

int rerun_environment(const struct rerun *rerun, struct strings *out)
{
    TRY(strings_add_all(out, &rerun->secrets));
    TRY(strings_add_all(out, &rerun->record.environment));
    return strings_add_all(out, &rerun->record.git_environment);
}

struct terminal rerun_terminal(const struct rerun *rerun)
{
    const struct run_terminal *terminal = &rerun->record.terminal;
    return (struct terminal){terminal->rows.is_set, (uint16_t)terminal->rows.value,
                             (uint16_t)terminal->columns.value};
}

/* Given a `trial` workspace, which is locked, only checks that the run could be planned there. */
static int start(struct daemon *daemon, const struct rerun *rerun, struct workspace *trial,
                 json_int_t *number, struct error *error)
{
    AUTO_RECORD struct workspace_record workspace = {0};
    AUTO_STRINGS struct strings environment = {0};
    AUTO_PLAN struct plan plan = {0};
    struct run_options options = rerun->record.options; /* borrowed */
    options.detach = SOME_FLAG(true);
    TRY(find_workspace(daemon, &rerun->record, &workspace, error));
    TRY(rerun_environment(rerun, &environment));
    struct caller caller = {daemon, NULL, strings_array(&environment), error,
                            .client = rerun->record.client};
    if (trial)
        return plan_make(&caller, trial, &options, &plan);
    struct run *run;
    TRY(run_begin(&caller,
                  &(struct run_request){.workspace = workspace.name,
                                        .command = strings_array(&rerun->record.command),
                                        .options = &options,
                                        .host_variables = strings_array(&rerun->host_variables),
                                        .ignores_defaults = true,
                                        .service = &rerun->record.service,
                                        .services = &rerun->record.services,
                                        .follows = rerun->record.follows,
                                        .attachable = rerun->record.attachable,
                                        .terminal = rerun_terminal(rerun)},
                  &run));
    *number = run->number;
    bool executes = run->detached;
    TRY(run_detach(run));
    return executes || rerun->record.service.name || rerun->record.service.is_helper
               ? 0
               : FAIL(error, -ENOENT,
                      "its command cannot be executed; \"snapfs logs r%lld\" says why", *number);
}

int rerun_start(struct daemon *daemon, const struct rerun *rerun, json_int_t *number,
                struct error *error)
{
    return start(daemon, rerun, NULL, number, error);
}

/*
 * The new run prefers the caller's secrets, as a restart is how a new token reaches a service. But
 * the record is unmasked with the old ones, which may be words that merely happened to occur in it.
 */
static int stop_for_restart(const struct caller *caller, struct rerun *rerun)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_STRINGS struct strings known = {0};
    struct run *run = run_open_live(caller->daemon, &rerun->record, &workspace);
    if (run && run->replaced)
        return FAIL(caller->error, -EBUSY, "r%lld is being restarted already", run->number);
    TRY(strings_add_array(&known, (const char *const *)caller->environment));
    TRY(strings_add_all(&rerun->host_variables, &known));
    TRY(run ? strings_add_all(&rerun->host_variables, gateway_host_variables(run->sandbox.gateway))
            : 0);
    TRY(run ? strings_add_all(&known, &run->secrets) : 0);
    TRY(secrets_look_up(&rerun->record.options.secret, strings_array(&known), &rerun->secrets,
                        caller->error));
    TRY(secrets_reveal_record(run ? &run->secrets : &rerun->secrets, &rerun->record));
    if (!run)
        return 0;
    TRY(start(caller->daemon, rerun, workspace, &(json_int_t){0}, caller->error));
    run->replaced = true;
    run_stop(run);
    return 0;
}

int run_restart(const struct caller *caller, const struct run_record *previous, json_int_t *number)
{
    AUTO(rerun_release) struct rerun rerun = {0};
    TRY(run_record_copy(previous, &rerun.record));
    TRY(stop_for_restart(caller, &rerun));
    return rerun_start(caller->daemon, &rerun, number, caller->error);
}

int rerun_copy(const struct run *run, struct rerun *out)
{
    TRY(run_record_copy(&run->record, &out->record));
    TRY(secrets_reveal_record(&run->secrets, &out->record));
    TRY(strings_add_all(&out->secrets, &run->secrets));
    return strings_add_all(&out->host_variables, gateway_host_variables(run->sandbox.gateway));
}

int reruns_collect(const struct workspace *workspace, struct reruns *out)
{
    ASSERT(holds_mutex(&workspace->lock));
    for (struct run *run = workspace->runs; run; run = run->next) {
        if (!run->detached || run->replaced || run->record.service.is_helper)
            continue;
        TRY(ARRAY_PUSH(out, (struct rerun){0}) ?: rerun_copy(run, ARRAY_LAST(out)));
        run->replaced = true;
    }
    return 0;
}
