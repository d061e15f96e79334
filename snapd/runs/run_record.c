#include "snapd/runs/run_record.h"

#include "fs/base/clock.h"
#include "fs/base/log.h"
#include "fs/merge/diff.h"
#include "snapd/core/stats.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/runs/secrets.h"
#include "snapd/workspace/authorship.h"
#include "snapd/workspace/late_writes.h"
#include "snapd/workspace/refs.h"
#include "snapd/workspace/step.h"

static json_t *limit_json(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : json_null();
}

static json_t *run_limits_json(const struct run_limits *run_limits)
{
    const uint64_t *of = run_limits->limits.of;
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:I}", "timeout_ms",
        limit_json((uint64_t)((run_limits->timeout + MILLISECOND - 1) / MILLISECOND)), "memory",
        limit_json(of[CONTROL_MEMORY]), "pids", limit_json(of[CONTROL_PIDS]), "cpus",
        of[CONTROL_CPU] ? json_real((double)of[CONTROL_CPU] / 1000) : json_null(), "disk",
        limit_json(run_limits->disk), "output", (json_int_t)run_limits->output);
}

static int describe_start(struct run *run, const struct plan *plan, json_t *command,
                          const struct run_limits *run_limits, struct id before)
{
    AUTO_JSON json_t *given = json_pack(
        "{s:O, s:o, s:O, s:o, s:o}", "command", command, "cwd", json_bytes(plan->directory.data),
        "options", plan->options, "environment", json_from_strings(strings_array(&plan->consulted)),
        "toolchain", fingerprint_take(plan));
    if (plan->git.recorded.count)
        TRY(json_put(given, "git_environment",
                     json_from_strings(strings_array(&plan->git.recorded))));
    run->record = secrets_conceal(&run->secrets, given);
    return json_object_update_new(run->record,
                                  json_pack("{s:o, s:o, s:I, s:s, s:o}", "workspace",
                                            id_json(run->workspace->id), "before", id_json(before),
                                            "started", (json_int_t)clock_wall(), "reason",
                                            "running", "limits", run_limits_json(run_limits))) < 0
               ? -ENOMEM
               : 0;
}

/* What a replay needs, besides. */
static int describe_setting(struct run *run, const struct run_request *request)
{
    struct terminal terminal = run_terminal(run, request);
    if (terminal.wanted)
        TRY(json_put(run->record, "terminal",
                     json_pack("{s:i, s:i}", "rows", terminal.rows, "columns", terminal.columns)));
    if (request->merges_errors && !run->detached)
        TRY(json_put(run->record, "merges_errors", json_true()));
    if (request->replay_of)
        TRY(json_put(run->record, "replay_of", json_integer(request->replay_of)));
    return run->recording ? json_put(run->record, "recording",
                                     json_pack("{s:I}", "seed", run->recording->seed))
                          : 0;
}

int run_record_open(const struct caller *caller, struct run *run, const struct plan *plan,
                    const struct run_request *request, const struct run_limits *run_limits,
                    struct id before)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct daemon *daemon = run->workspace->daemon;
    TRY(describe_start(run, plan, request->command, run_limits, before)
            ?: describe_setting(run, request));
    TRY(json_put(run->record, "began", json_integer(run->workspace->record.steps)));
    TRY(step_sign(run->record, caller));
    GUARD(&daemon->lock);
    run->number = daemon->last_run + 1;
    AUTO_BUF struct buf batch = {0};
    TRY(catalog_put(&batch, KEY_LAST_RUN, json_integer(run->number)));
    TRY(catalog_put(&batch, KEY_RUNNING(run->number), json_integer(run->number)));
    TRY(catalog_put(&batch, KEY_RUN(run->number), json_incref(run->record)));
    TRY(store_apply(daemon->store, &batch));
    daemon->last_run++;
    return 0;
}

void run_record_erase(struct store *store, json_int_t number)
{
    AUTO_BUF struct buf batch = {0};
    if (catalog_delete(&batch, KEY_RUNNING(number)) == 0 &&
        catalog_delete(&batch, KEY_RUN(number)) == 0)
        store_apply(store, &batch);
}

static int note_network(const struct run *run, json_t *record)
{
    static const char *const verdicts[] = {[VERDICT_ALLOWED] = "allowed",
                                           [VERDICT_DENIED] = "denied",
                                           [VERDICT_PRIVATE] = "private",
                                           [VERDICT_UNREACHABLE] = "unreachable"};
    AUTO_ARRAY struct traffic_list traffic = {0};
    AUTO_JSON json_t *network = json_array(), *published = json_array();
    TRY(gateway_traffic(run->sandbox.gateway, &traffic));
    ARRAY_EACH (each, &traffic)
        TRY(json_push(network,
                      json_pack("{s:o, s:i, s:s, s:I}", "host",
                                secrets_conceal_host(&run->secrets, each->endpoint.host), "port",
                                each->endpoint.port, "verdict", verdicts[each->verdict], "count",
                                (json_int_t)each->count)));
    ARRAY_EACH (entrance, gateway_listeners(run->sandbox.gateway))
        if (entrance->target)
            TRY(json_push(published, json_pack("{s:i, s:i}", "host_port", entrance->port, "port",
                                               entrance->target)));
    return json_put(record, "network", STEAL(network))
               ?: json_put(record, "published", STEAL(published));
}

int run_record_usage(const struct run *run, json_t *record)
{
    TRY(note_network(run, record));
    if (run->ended)
        return 0;
    TRY(json_put(record, "wall_ms", json_integer((clock_steady() - run->started) / MILLISECOND)));
    TRY(json_put(record, "pids_exhausted",
                 json_boolean(cgroup_refused_a_fork(run->sandbox.cgroup))));
    return json_put(record, "peak_memory", limit_json(cgroup_peak_memory(run->sandbox.cgroup)));
}

struct change_walk {
    change_visitor *visit;
    void *context;
    const struct tree *old, *new;
    const struct marks *marks; /* NULL if the run was alone */
};

static int is_own(const struct change_walk *walk, struct tree_path where)
{
    if (!walk->marks)
        return 1;
    int old = marks_of_path(walk->marks, walk->old, walk->new, where),
        new = marks_of_path(walk->marks, walk->new, walk->old, where);
    return old < 0 ? old : new < 0 ? new : (old | new) & MARK_OWN;
}

static int pass_change(void *context, const struct difference *difference)
{
    const struct change_walk *walk = context;
    int own = is_own(walk, difference->where);
    if (own <= 0)
        return own;
    bool was = difference->old && !S_ISDIR(difference->old->mode),
         is = difference->new && !S_ISDIR(difference->new->mode);
    return was || is ? walk->visit(walk->context, difference->where.path,
                                   !was ? "added"
                                   : is ? "modified"
                                        : "deleted")
                     : 0;
}

int run_each_change(struct daemon *daemon, json_int_t number, const json_t *record,
                    const struct tree *after, change_visitor *visit, void *context)
{
    AUTO_TREE struct tree old = {0};
    AUTO_MARKS struct marks marks = {0};
    json_int_t parts = json_number(record, "marks");
    TRY(snapshot_open(daemon, id_parse(json_text(record, "before")), &old));
    TRY(authorship_load(daemon->store, number, parts, &marks));
    struct change_walk walk = {visit, context, &old, after, parts ? &marks : NULL};
    return diff_trees(&old, after, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT, pass_change,
                      &walk);
}

static int count_change(void *count, const char *path, const char *kind)
{
    (void)path;
    (void)kind;
    ++*(json_int_t *)count;
    return 0;
}

/* Null if it cannot be told, which must not lose the run. */
static json_t *count_changes(const struct run *run, const struct tree_state *state)
{
    struct daemon *daemon = run->workspace->daemon;
    AUTO_TREE struct tree after;
    tree_open(engine_pool(daemon->engine), state, &after);
    json_int_t count = 0;
    return run_each_change(daemon, run->number, run->record, &after, count_change, &count) < 0
               ? json_null()
               : json_integer(count);
}

static int note_outcome(const struct run *run)
{
    static const char *const reasons[] = {
        [ENDED_EXIT] = "exit",     [ENDED_SIGNAL] = "signal", [ENDED_TIMEOUT] = "timeout",
        [ENDED_KILLED] = "killed", [ENDED_MEMORY] = "memory", [ENDED_DISK] = "disk",
        [ENDED_LOST] = "lost"};
    const char *reason = reasons[run->outcome.ending];
    if (run->outcome.ending == ENDED_EXIT || run->outcome.ending == ENDED_SIGNAL)
        TRY(json_put(run->record, reason, json_integer(run->outcome.code)));
    stats_note_run(run->workspace->daemon->stats, reason,
                   json_number(run->record, "wall_ms") * MILLISECOND);
    LOG_EVENT("run", "run", run_name(run->number).text, "workspace", run->workspace->record.name,
              "reason", reason);
    return json_put(run->record, "reason", json_string(reason));
}

/* From here on, what the run writes is missing from its step; if saving fails, so is the rest. */
static int save_files(const struct run *run, struct tree_state *out)
{
    TRY(workspace_open_volume(run->workspace));
    struct authors *authors = volume_authors(run->workspace->volume);
    authors_set_wrote(authors, run->number, false);
    int r = workspace_save(run->workspace, out);
    if (r < 0)
        authors_set_wrote(authors, run->number, true);
    return r;
}

static int note_authorship(struct run *run, bool saved, struct step *step)
{
    json_int_t parts;
    TRY(authorship_count_parts(run->workspace, run->number, &parts));
    TRY(parts ? json_put(run->record, "marks", json_integer(parts)) : 0);
    json_t *client = json_object_get(run->record, "client");
    TRY(client ? json_put(step->details, "client", json_incref(client)) : 0);
    run->unsettled = !saved || run->outcome.lingers;
    return run->unsettled ? late_writes_expect(&step->batch, run->number) : 0;
}

/*
 * If the files cannot be saved, the run is still closed, at the last snapshot, and that is the
 * error.
 */
static int close_step(struct run *run)
{
    struct workspace *workspace = run->workspace;
    struct tree_state state;
    int saved = save_files(run, &state);
    AUTO_STEP struct step step;
    step_begin(&step, workspace->daemon->store, &workspace->record, "run");
    step.previous = id_parse(json_text(run->record, "before"));
    if (saved == 0)
        TRY(step_reach(&step, &state));
    TRY(json_put(step.details, "run", json_integer(run->number)));
    TRY(json_put(step.details, "overlapped", json_boolean(run->overlapped)));
    if (saved < 0)
        TRY(json_put(step.details, "unsaved", json_true()));
    /* A throwaway fork that stays, as a failed attempt's does, is there for its run's sake. */
    if (json_flag(json_object_get(run->record, "options"), "discard"))
        TRY(json_put(step.details, "kept", json_true()));
    TRY(note_outcome(run) ?: note_authorship(run, saved == 0, &step));
    TRY(json_put(run->record, "after", id_json(step.record.current)));
    TRY(json_put(run->record, "changed", saved < 0 ? json_null() : count_changes(run, &state)));
    TRY(catalog_put(&step.batch, KEY_RUN(run->number), json_incref(run->record)));
    TRY(catalog_delete(&step.batch, KEY_RUNNING(run->number)));
    return step_commit(&step, workspace) ?: saved;
}

/* A recording that cannot be stored must not lose the run. */
static int note_for_replay(struct run *run)
{
    const struct transcript *transcript = &run->transcript;
    json_t *summary = json_object_get(run->record, "recording");
    if (run->recording &&
        recording_end(run->recording, run->workspace->daemon, run->number, summary) < 0)
        TRY(json_put(summary, "lost", json_true()));
    TRY(json_put(run->record, "overlapped", json_boolean(run->overlapped)));
    TRY(json_put(run->record, "hashes", transcript_hashes(transcript)));
    return json_put(run->record, "input",
                    json_pack("{s:I, s:b, s:b}", "bytes",
                              (json_int_t)transcript->files[STREAM_INPUT].offered, "ended",
                              run->input_ended, "withheld", run->input_withheld));
}

int run_record_close(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    TRY(run_record_usage(run, run->record));
    if (!json_number(run->record, "peak_memory"))
        TRY(json_put(run->record, "peak_memory", limit_json(run->outcome.peak_bytes)));
    TRY(json_put(run->record, "cpu_ms", json_integer(run->outcome.cpu_time / MILLISECOND)));
    if (run->outcome.had_no_route && !run->sandbox.config.host_network)
        TRY(json_put(run->record, "wanted_network", json_true()));
    TRY(run->transcript.failed ? json_put(run->record, "output_lost", json_true()) : 0);
    return note_for_replay(run) ?: close_step(run);
}

int run_record_amend(struct run *run)
{
    ASSERT(holds_mutex(&run->workspace->lock));
    struct store *store = run->workspace->daemon->store;
    const char *limit = run->broken_limit == ENDED_MEMORY ? "memory"
                        : run->broken_limit == ENDED_DISK ? "disk"
                                                          : NULL;
    if (limit)
        LOG_EVENT("lingering", "run", run_name(run->number).text, "reason", limit);
    AUTO_BUF struct buf stored = {0}, batch = {0};
    int r = store_lookup(store, KEY_RUN(run->number).text, &stored);
    if (r < 0)
        return r == -ENOENT ? 0 : r; /* it has expired meanwhile */
    TRY(run_record_usage(run, run->record)
            ?: json_put(run->record, "linger_limit", json_bytes(limit)));
    return catalog_put(&batch, KEY_RUN(run->number), json_incref(run->record))
               ?: store_apply(store, &batch);
}

static int close_as_lost(struct daemon *daemon, json_int_t number, bool overlapped)
{
    AUTO_JSON json_t *record = NULL;
    TRY(catalog_get(daemon->store, KEY_RUN(number), &record));
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    int r = workspace_open_id(daemon, id_parse(json_text(record, "workspace")), &workspace);
    if (r == -ENOENT)
        run_record_erase(daemon->store, number);
    TRY(r);
    return close_step(&(struct run){.workspace = workspace,
                                    .number = number,
                                    .record = record,
                                    .overlapped = overlapped,
                                    .outcome.ending = ENDED_LOST});
}

int runs_recover(struct daemon *daemon)
{
    AUTO_JSON json_t *last = NULL, *running = NULL;
    int r = catalog_get(daemon->store, KEY_LAST_RUN, &last);
    TRY(r == -ENOENT ? 0 : r);
    daemon->last_run = json_integer_value(last);
    TRY(late_writes_recover(daemon));
    TRY(catalog_list(daemon->store, KEY_ALL_RUNNING, &running));
    const char *key;
    json_t *number;
    json_object_foreach (running, key, number)
        if ((r = close_as_lost(daemon, json_integer_value(number), json_object_size(running) > 1)) <
            0)
            log_line("cannot close r%lld: %s", json_integer_value(number), error_text(r));
    return 0;
}
