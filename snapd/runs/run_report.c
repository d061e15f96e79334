#include "snapd/runs/run_report.h"

#include "fs/base/bytes.h"
#include "fs/base/clock.h"
#include "snapd/runs/run_record.h"
#include "snapd/workspace/refs.h"

#define CAPTURE_LIMIT (4 * MIB) /* of each stream, which fits a frame however it is escaped */

enum {
    CHANGES_LISTED = 1000
};

struct run *run_open_live(struct daemon *daemon, json_int_t number, const json_t *record,
                          struct workspace **workspace)
{
    AUTO_WORKSPACE struct workspace *opened = NULL;
    struct run *run =
        workspace_open_id(daemon, id_parse(json_text(record, "workspace")), &opened) < 0
            ? NULL
            : runs_find(opened, number);
    *workspace = run ? STEAL(opened) : NULL;
    return run;
}

static int describe_in_full(struct store *store, json_int_t number, const json_t *record, bool live,
                            json_t **out)
{
    static const char *const copied[] = {"options", "environment", "limits",      "recording",
                                         "cpu_ms",  "peak_memory", "linger_limit"},
                             *const lists[] = {"network", "published"};
    AUTO_JSON json_t *report = NULL;
    TRY(run_describe(number, record, &report));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        TRY(json_put(report, copied[i],
                     json_incref(json_object_get(record, copied[i]) ?: json_null())));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        TRY(json_put(report, lists[i],
                     json_incref(json_object_get(record, lists[i])) ?: json_array()));
    TRY(json_put(report, "workspace",
                 record_name_json(store, id_parse(json_text(record, "workspace")))));
    TRY(json_put(report, "started", json_string(clock_text(json_number(record, "started")).text)));
    TRY(json_put(report, "pids_exhausted", json_boolean(json_flag(record, "pids_exhausted"))));
    TRY(json_put(report, "wanted_network", json_boolean(json_flag(record, "wanted_network"))));
    TRY(json_put(report, "live", json_boolean(live)));
    *out = STEAL(report);
    return 0;
}

/* Needs the workspace's lock. */
static int copy_live_record(const struct run *run, json_t **out)
{
    *out = json_deep_copy(run->record);
    return run_record_usage(run, *out);
}

/* Gives 1 if the run is live. If it is not, it may have ended since its record was read. */
static int read_record(struct daemon *daemon, json_int_t number, json_t **out)
{
    AUTO_JSON json_t *stored = NULL;
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(catalog_get(daemon->store, KEY_RUN(number), &stored));
    const struct run *run = run_open_live(daemon, number, stored, &workspace);
    return run ? copy_live_record(run, out) ?: 1 : catalog_get(daemon->store, KEY_RUN(number), out);
}

static int add_output(struct daemon *daemon, json_int_t number, const json_t *record, bool wanted,
                      json_t *report)
{
    AUTO_TRANSCRIPT struct transcript transcript;
    transcript_open_kept(daemon, number, record, &transcript);
    bool truncated = wanted && json_flag(record, "output_lost");
    for (enum stream stream = 0; stream < STREAM_ORDER; stream++) {
        AUTO_BUF struct buf bytes = {0};
        int cut = wanted ? transcript_excerpt(&transcript, stream, CAPTURE_LIMIT, &bytes) : 0;
        TRY(cut);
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
static int add_changes(struct daemon *daemon, json_int_t number, const json_t *record,
                       json_t *report)
{
    GUARD_SHARED(&daemon->removal_lock);
    AUTO_JSON json_t *changes = json_array();
    AUTO_TREE struct tree after = {0};
    int r = snapshot_open(daemon, id_parse(json_text(record, "after")), &after)
                ?: run_each_change(daemon, number, record, &after, list_change, changes);
    TRY(r == -ENOENT ? 0 : r);
    return json_put(report, "changes", r < 0 ? json_null() : STEAL(changes));
}

int run_report(struct daemon *daemon, json_int_t number, unsigned parts, json_t **out)
{
    AUTO_JSON json_t *record = NULL, *report = NULL;
    int live = read_record(daemon, number, &record);
    TRY(live);
    TRY(describe_in_full(daemon->store, number, record, live, &report));
    TRY(add_output(daemon, number, record, parts & REPORT_OUTPUT, report));
    TRY(parts & REPORT_CHANGES ? add_changes(daemon, number, record, report) : 0);
    *out = STEAL(report);
    return 0;
}

static int add_live_runs(struct workspace *workspace, void *rows)
{
    for (const struct run *run = workspace->runs; run; run = run->next) {
        AUTO_JSON json_t *record = NULL, *row = NULL;
        TRY(copy_live_record(run, &record)
                ?: describe_in_full(workspace->daemon->store, run->number, record, true, &row));
        size_t at = 0;
        while (at < json_array_size(rows) &&
               strtoll(json_text(json_array_get(rows, at), "run") + 1, NULL, 10) < run->number)
            at++;
        TRY(json_array_insert(rows, at, row) < 0 ? -ENOMEM : 0);
    }
    return 0;
}

int runs_list(const struct caller *caller, const char *workspace, json_t **out)
{
    AUTO_JSON json_t *rows = json_array();
    TRY(workspace ? runs_each_home(caller, workspace, add_live_runs, rows)
                  : workspaces_each_open(caller->daemon, add_live_runs, rows));
    *out = json_pack("{s:O}", "runs", rows);
    return 0;
}
