#include "snapd/history/run.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/merge/diff.h"
#include "snapd/history/layout.h"
#include "snapd/history/mounts.h"
#include "snapd/history/options.h"
#include "snapd/history/refs.h"
#include "snapd/history/step.h"
#include "snapd/sandbox/environment.h"

/* What a sandbox_spec points into. */
struct plan {
    json_t *options;
    struct identity identity;
    struct layout layout;
    struct buf argv, env, sources; /* of strings */
    struct buf directory;
    struct error *error;
};

static void plan_release(struct plan *plan)
{
    json_decref(plan->options);
    layout_release(&plan->layout);
    strings_free(&plan->argv);
    strings_free(&plan->env);
    strings_free(&plan->sources);
    buf_free(&plan->directory);
}

static int plan_directory(struct plan *plan, const char *origin)
{
    const char *wanted = json_text(plan->options, "cwd") ?: ".", *top = origin;
    AUTO_BUF struct buf storage = {0};
    struct tree_path where;
    if (*wanted == '/')
        return buf_printf(&plan->directory, "%s", wanted);
    TRY(user_path_parse(wanted, origin, &storage, &where, plan->error));
    if (where.area != AREA_PROJECT)
        top = where.area == AREA_HOME ? plan->identity.home : where.area == AREA_TMP ? "/tmp" : "";
    return buf_printf(&plan->directory, "%s%s%s", top, *where.path || !*top ? "/" : "", where.path);
}

static int make_plan(const struct caller *caller, const struct workspace_record *record,
                     json_t *command, json_t *request, struct plan *plan)
{
    if (json_array_size(command) == 0)
        return FAIL_HINT(caller->error, -EINVAL, "give it after --", "there is no command to run");
    plan->error = caller->error;
    plan->identity = environment_identity(caller->environment);
    TRY(options_merge(record->config, request, &plan->options, caller->error));
    TRY(json_to_strings(command, &plan->argv));
    TRY(layout_plan(record_origin(record), plan->identity.home, &plan->layout));
    TRY(plan_directory(plan, record_origin(record)));
    AUTO_STRINGS struct buf settings = {0};
    TRY(json_to_strings(json_object_get(plan->options, "env"), &settings));
    TRY(environment_build(caller->environment, strings_array(&settings), &plan->env));
    return environment_set(&plan->env, "PWD", plan->directory.data);
}

static int add_mount_points(void *context, struct tree *tree, const struct tree_state *before)
{
    (void)before;
    const struct plan *plan = context;
    return layout_prepare(&plan->layout, tree, plan->error);
}

static int prepare_workspace(struct workspace *workspace, struct plan *plan)
{
    TRY(mounts_ensure(workspace, plan->error));
    AUTO_TREE struct tree view;
    volume_view(workspace->volume, &view);
    struct tree_state unused;
    return layout_is_ready(&plan->layout, &view)
               ? 0
               : workspace_edit(workspace, add_mount_points, plan, &unused);
}

static int launch(const struct workspace *workspace, struct plan *plan, struct sandbox *out)
{
    struct share shares[AREA_COUNT];
    for (size_t i = 0; i < plan->layout.count; i++) {
        AUTO_BUF struct buf source = {0};
        TRY(mount_area_path(workspace->mount, plan->layout.areas[i].area, &source));
        TRY(strings_add(&plan->sources, source.data));
        shares[i] =
            (struct share){strings_array(&plan->sources)[i], plan->layout.areas[i].target.data};
    }
    struct sandbox_spec spec = {
        .argv = strings_array(&plan->argv),
        .env = strings_array(&plan->env),
        .directory = plan->directory.data,
        .user = plan->identity.user,
        .home = plan->identity.home,
        .shares = shares,
        .share_count = plan->layout.count,
        .timeout = options_timeout(plan->options),
    };
    return sandbox_start(&spec, out, plan->error);
}

static int open_record(struct history *history, struct run *run)
{
    GUARD(&history->lock);
    run->number = history->last_run + 1;
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_put(&batch, KEY_LAST_RUN, json_integer(run->number)));
    TRY(catalog_put(&batch, KEY_RUNNING(run->number), json_integer(run->number)));
    TRY(catalog_put(&batch, KEY_RUN(run->number), json_incref(run->record)));
    TRY(store_apply(history->store, &batch));
    history->last_run++;
    return 0;
}

/* For a run whose command never started. If this fails, the next daemon closes it as lost. */
static void erase_record(struct store *store, json_int_t number)
{
    AUTO_BUF struct buf batch = {0};
    if (catalog_delete(&batch, KEY_RUNNING(number)) == 0 &&
        catalog_delete(&batch, KEY_RUN(number)) == 0)
        store_apply(store, &batch);
}

static void run_free(struct run *run)
{
    json_decref(run->record);
    free(run);
}

DEFINE_CLEANUP(struct run, run_free)

int run_start(const struct caller *caller, const char *name, json_t *command, json_t *request,
              struct run **out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO(plan_release) struct plan plan = {0};
    struct id before;
    TRY(workspace_open(caller, name, &workspace));
    TRY(make_plan(caller, &workspace->record, command, request, &plan));
    TRY(prepare_workspace(workspace, &plan));
    TRY(step_snapshot(workspace, "auto", &before));

    AUTO(run_freep) struct run *run = calloc(1, sizeof(*run));
    if (!run)
        return -ENOMEM;
    run->record =
        json_pack("{s:o, s:O, s:o, s:o, s:I, s:s}", "workspace", id_json(workspace->id), "command",
                  command, "cwd", json_bytes(plan.directory.data), "before", id_json(before),
                  "started", (json_int_t)clock_wall(), "reason", "running");
    TRY(open_record(caller->history, run));
    run->started = clock_steady();
    int r = launch(workspace, &plan, &run->sandbox);
    if (r < 0) {
        erase_record(caller->history->store, run->number);
        return r;
    }
    for (struct run *other = workspace->runs; other; other = other->next)
        other->overlapped = run->overlapped = true;
    workspace_hold(workspace);
    run->workspace = workspace;
    run->next = workspace->runs;
    *out = workspace->runs = STEAL(run);
    return 0;
}

static int count_file(void *count, const struct difference *difference)
{
    const struct inode *old = difference->old, *new = difference->new;
    *(json_int_t *)count += (old && !S_ISDIR(old->mode)) || (new && !S_ISDIR(new->mode));
    return 0;
}

/* The files of the project that differ; null if that cannot be told, which must not lose the run.
 */
static json_t *count_changes(struct history *history, struct id before,
                             const struct tree_state *after)
{
    AUTO_TREE struct tree old = {0}, new;
    tree_open(engine_pool(history->engine), after, &new);
    json_int_t count = 0;
    int r = snapshot_open(history, before, &old)
                ?: diff_trees(&old, &new, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                              count_file, &count);
    return r < 0 ? json_null() : json_integer(count);
}

static int note_outcome(json_t *record, struct outcome outcome)
{
    static const char *const reasons[] = {[ENDED_EXIT] = "exit",
                                          [ENDED_SIGNAL] = "signal",
                                          [ENDED_TIMEOUT] = "timeout",
                                          [ENDED_KILLED] = "killed",
                                          [ENDED_LOST] = "lost"};
    if (outcome.ending == ENDED_EXIT || outcome.ending == ENDED_SIGNAL)
        TRY(json_put(record, reasons[outcome.ending], json_integer(outcome.code)));
    return json_put(record, "reason", json_string(reasons[outcome.ending]));
}

/* If the files cannot be saved, the run is still closed, at the last snapshot, and that is the
 * error. */
static int close_record(struct workspace *workspace, const struct run *run, struct outcome outcome)
{
    struct tree_state state;
    int saved = workspace_save(workspace, &state);
    AUTO_STEP struct step step;
    step_begin(&step, workspace->history->store, &workspace->record, "run");
    step.previous = id_parse(json_text(run->record, "before"));
    if (saved == 0)
        TRY(step_reach(&step, &state));
    TRY(json_put(step.details, "run", json_integer(run->number)));
    TRY(json_put(step.details, "overlapped", json_boolean(run->overlapped)));
    TRY(note_outcome(run->record, outcome));
    TRY(json_put(run->record, "after", id_json(step.record.current)));
    TRY(json_put(run->record, "changed",
                 saved < 0 ? json_null()
                           : count_changes(workspace->history, step.previous, &state)));
    TRY(catalog_put(&step.batch, KEY_RUN(run->number), json_incref(run->record)));
    TRY(catalog_delete(&step.batch, KEY_RUNNING(run->number)));
    return step_commit(&step, workspace) ?: saved;
}

static int conclude(struct run *run, struct error *error)
{
    struct outcome outcome;
    int r = sandbox_wait(&run->sandbox, &outcome, error);
    int64_t elapsed = clock_steady() - run->started;
    AUTO_WORKSPACE struct workspace *workspace = run->workspace;
    pthread_mutex_lock(&workspace->lock);
    struct run **at = &workspace->runs;
    while (*at != run)
        at = &(*at)->next;
    *at = run->next;
    pthread_cond_broadcast(&workspace->run_ended);
    sandbox_release(&run->sandbox);
    if (r < 0) {
        erase_record(workspace->history->store, run->number);
        return r;
    }
    r = json_put(run->record, "wall_ms", json_integer(elapsed / MILLISECOND))
            ?: close_record(workspace, run, outcome);
    return r < 0 ? FAIL_ERRNO(error, r, "r%lld has ended, but what it wrote cannot be stored",
                              run->number)
                 : 0;
}

int run_finish(struct run *run, json_t **out, struct error *error)
{
    AUTO(run_freep) struct run *owned = run;
    struct store *store = owned->workspace->history->store;
    TRY(conclude(owned, error));
    TRY(store_sync(store));
    return run_describe(owned->number, owned->record, out);
}

int run_describe(json_int_t number, const json_t *record, json_t **out)
{
    static const char *const copied[] = {"command", "cwd",     "reason", "exit",
                                         "signal",  "wall_ms", "changed"};
    AUTO_JSON json_t *run = json_pack("{s:o, s:o, s:o}", "run", json_sprintf("r%lld", number),
                                      "before", id_as_ref(id_parse(json_text(record, "before"))),
                                      "after", id_as_ref(id_parse(json_text(record, "after"))));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        TRY(json_put(run, copied[i],
                     json_incref(json_object_get(record, copied[i]) ?: json_null())));
    *out = STEAL(run);
    return 0;
}

int runs_check_none(const struct workspace *workspace, const char *hint, struct error *error)
{
    AUTO_BUF struct buf names = {0};
    for (const struct run *run = workspace->runs; run; run = run->next)
        TRY(buf_printf(&names, "%sr%lld", names.length ? ", " : "", run->number));
    return names.length ? FAIL_HINT(error, -EBUSY, hint, "%s has live runs: %s",
                                    workspace->record.name, names.data)
                        : 0;
}

void runs_stop(struct workspace *workspace)
{
    while (workspace->runs) {
        for (const struct run *run = workspace->runs; run; run = run->next)
            sandbox_kill(&run->sandbox);
        pthread_cond_wait(&workspace->run_ended, &workspace->lock);
    }
}

static int close_as_lost(struct history *history, json_int_t number, bool overlapped)
{
    AUTO_JSON json_t *record = NULL;
    TRY(catalog_get(history->store, KEY_RUN(number), &record));
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = workspace_open_id(history, id_parse(json_text(record, "workspace")), &workspace);
    if (r == -ENOENT)
        erase_record(history->store, number);
    TRY(r);
    return close_record(workspace,
                        &(struct run){.number = number, .record = record, .overlapped = overlapped},
                        (struct outcome){ENDED_LOST, 0});
}

int runs_recover(struct history *history)
{
    AUTO_JSON json_t *last = NULL, *running = NULL;
    int r = catalog_get(history->store, KEY_LAST_RUN, &last);
    TRY(r == -ENOENT ? 0 : r);
    history->last_run = json_integer_value(last);
    TRY(catalog_list(history->store, KEY_ALL_RUNNING, &running));
    const char *key;
    json_t *number;
    json_object_foreach (running, key, number)
        if ((r = close_as_lost(history, json_integer_value(number),
                               json_object_size(running) > 1)) < 0)
            log_line("cannot close r%lld: %s", json_integer_value(number), error_text(r));
    return 0;
}
