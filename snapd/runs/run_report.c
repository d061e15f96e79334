#include "snapd/runs/run_report.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/runs/changes.h"
#include "snapd/runs/fingerprint.h"
#include "snapd/runs/supervise.h"
#include "snapd/toolchains/outside.h"
#include "snapd/workspace/refs.h"

#define CAPTURE_LIMIT (4 * MIB) /* of each stream, which fits a frame however it is escaped */

enum {
    CHANGES_LISTED = 1000
};

static int describe_in_full(struct store *store, const struct run_record *record, bool live,
                            json_t **out)
{
    TRY(run_describe(record, IN_SUMMARY | IN_REPORT, out));
    TRY(json_put(*out, "workspace", record_name_json(store, record->workspace)));
    TRY(json_put(*out, "started", json_string(clock_text(record->started).text)));
    if (record->attachable)
        TRY(json_put(*out, "on_terminal", json_boolean(record->terminal.rows.is_set)));
    TRY(record->service.name ? json_put(*out, "service", json_bytes(record->service.name)) : 0);
    TRY(record->file_problem ? json_put(*out, "file_problem", json_bytes(record->file_problem))
                             : 0);
    AUTO_STRINGS struct strings names = {0};
    ARRAY_EACH (service, &record->services)
        TRY(strings_add(&names, service->name ?: ""));
    TRY(names.count ? json_put(*out, "recorded_services", json_strings(&names)) : 0);
    return json_put(*out, "live", json_boolean(live));
}

/* Needs the workspace's lock. */
static int copy_live_record(const struct run *run, struct run_record *out)
{
    return run_record_copy(&run->record, out) ?: supervise_note_usage(run, out);
}

/* Returns 1 if the run is live. If it is not, it may have ended since its record was read. */
static int read_record(struct daemon *daemon, json_int_t number, struct run_record *out)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(run_record_load(daemon->store, number, out));
    const struct run *run = run_open_live(daemon, out, &workspace);
    return run ? copy_live_record(run, out) ?: 1 : run_record_load(daemon->store, number, out);
}

static int add_output(struct daemon *daemon, const struct run_record *record, bool wanted,
                      json_t *report)
{
    AUTO_TRANSCRIPT struct transcript transcript = transcript_open(daemon, record);
    bool truncated = wanted && record->output_lost;
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        AUTO_BUF struct buf bytes = {0};
        int cut = TRY(wanted ? transcript_excerpt(&transcript, stream, CAPTURE_LIMIT, &bytes) : 0);
        truncated |= cut;
        TRY(json_put(report, stream == STREAM_OUTPUT ? "stdout" : "stderr",
                     json_stringn_nocheck(buf_text(&bytes), bytes.length)));
    }
    return json_put(report, "truncated", json_boolean(truncated));
}

static int list_change(void *changes, const char *path, const char *kind)
{
    return json_push(changes, json_pack("{s:o, s:s}", "path", json_bytes(path), "kind", kind))
               ?: json_array_size(changes) == CHANGES_LISTED;
}

/* Null while the run is live, and once one of its snapshots is gone. */
static int add_changes(struct daemon *daemon, const struct run_record *record, json_t *report)
{
    GUARD_SHARED(&daemon->removal_lock);
    AUTO_JSON json_t *changes = json_array();
    AUTO_TREE struct tree after = {0};
    int r = snapshot_open(daemon, record->after, &after)
                ?: run_each_change(daemon, record, &after, list_change, changes);
    TRY(ok_if_missing(r));
    return json_put(report, "changes", r < 0 ? json_null() : STEAL(changes));
}

/* The fingerprint has a line for each path of the host that the run saw. */
static int list_unseen(struct daemon *daemon, const struct run_record *record,
                       const struct outside *outside, json_t **out)
{
    AUTO_STRINGS struct strings shown = {0};
    ARRAY_EACH (line, &record->toolchain)
        TRY(strings_add(&shown, fingerprint_path(*line)));
    GUARD_SHARED(&daemon->removal_lock);
    AUTO_TREE struct tree before = {0};
    return snapshot_open(daemon, record->before, &before)
               ?: outside_list_unseen(
                      outside, &shown, &before,
                      environment_identity(strings_array(&record->environment)).home, out);
}

/* After a failure: what the project names of the host, and the workspace that --ro would go to. */
static int add_outside(struct daemon *daemon, const struct run_record *record, json_t *report)
{
    AUTO_RECORD struct workspace_record workspace = {0};
    AUTO_OUTSIDE struct outside outside = {0};
    AUTO_JSON json_t *unseen = NULL;
    if (!record->exit.value)
        return 0;
    TRY(record_load(daemon->store, record->workspace, &workspace));
    TRY(catalog_load(daemon->store, KEY_OUTSIDE(workspace.root), &outside_schema, &outside));
    TRY(outside.paths.count ? list_unseen(daemon, record, &outside, &unseen) : 0);
    if (!unseen || !json_array_size(unseen))
        return 0;
    return json_put(report, "outside", STEAL(unseen))
               ?: json_put(report, "outside_of",
                           record_name_json(daemon->store, record->options.discard.value
                                                               ? workspace.parent
                                                               : workspace.id));
}

int run_report(struct daemon *daemon, json_int_t number, unsigned parts, json_t **out)
{
    AUTO_RUN_RECORD struct run_record record = {0};
    AUTO_JSON json_t *report = NULL;
    int live = TRY(read_record(daemon, number, &record));
    TRY(describe_in_full(daemon->store, &record, live, &report));
    TRY(add_output(daemon, &record, parts & REPORT_OUTPUT, report));
    TRY(ok_if_missing(add_outside(daemon, &record, report)));
    TRY(parts & REPORT_CHANGES ? add_changes(daemon, &record, report) : 0);
    *out = STEAL(report);
    return 0;
}

DEFINE_ARRAY(run_records, struct run_record);

static void run_records_free(struct run_records *records)
{
    ARRAY_EACH (record, records)
        run_record_release(record);
    ARRAY_FREE(records);
}

static int add_live_runs(struct workspace *workspace, void *context)
{
    struct run_records *records = context;
    for (const struct run *run = workspace->runs; run; run = run->next)
        TRY(ARRAY_PUSH(records, (struct run_record){0})
                ?: copy_live_record(run, ARRAY_LAST(records)));
    return 0;
}

static int oldest_first(const void *a, const void *b)
{
    const struct run_record *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

int runs_list(const struct caller *caller, const char *workspace, json_t **out)
{
    AUTO(run_records_free) struct run_records records = {0};
    AUTO_JSON json_t *rows = json_array();
    TRY(workspace ? runs_each_workspace(caller, workspace, add_live_runs, &records)
                  : workspaces_each_open(caller->daemon, add_live_runs, &records));
    ARRAY_SORT(&records, oldest_first);
    ARRAY_EACH (record, &records) {
        AUTO_JSON json_t *row = NULL;
        TRY(describe_in_full(caller->daemon->store, record, true, &row));
        TRY(json_push(rows, STEAL(row)));
    }
    *out = json_pack("{s:O}", "runs", rows);
    return 0;
}
