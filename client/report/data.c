#include "client/report/page.h"

enum {
    STEPS_SHOWN = 200,
};

void report_data_release(struct report_data *data)
{
    json_decref(data->workspaces);
    json_decref(data->steps);
}

/* A name can be reused, so a parent must be older than its fork. */
static json_t *parent_of(const json_t *by_name, const json_t *row)
{
    json_t *parent = json_object_get(by_name, json_text(row, "parent") ?: "");
    return parent && strcmp(json_text(parent, "created"), json_text(row, "created")) < 0 ? parent
                                                                                         : NULL;
}

static bool descends(const json_t *by_name, const json_t *row, const json_t *ancestor)
{
    while (row && row != ancestor)
        row = parent_of(by_name, row);
    return row;
}

static int choose_workspaces(const json_t *rows, const char *name, json_t *chosen)
{
    AUTO_JSON json_t *by_name = json_object();
    JSON_EACH (row, rows)
        TRY(json_put(by_name, json_text(row, "name"), json_incref(row)));
    const json_t *subject = json_object_get(by_name, name);
    JSON_EACH (row, rows)
        if (descends(by_name, row, subject) || descends(by_name, subject, row))
            TRY(json_push(chosen, json_incref(row)));
    return 0;
}

/* A candidate whose journal is gone or not in the report still gets a branch of the tree. */
static int add_candidates(const struct report_data *data, const json_t *step)
{
    const json_t *exploration = json_object_get(step, "exploration");
    JSON_EACH (candidate, json_object_get(exploration, "candidates")) {
        const json_t *row = row_with(data->workspaces, "name", json_text(candidate, "workspace"));
        if (row && strcmp(json_text(row, "created"), json_text(step, "time")) < 0)
            continue;
        TRY(json_push(data->steps,
                      json_pack("{s:s, s:o, s:O, s:O, s:O}", "kind", "candidate", "workspace",
                                json_bytes(json_text(candidate, "workspace") ?: ""), "from",
                                json_object_get(step, "workspace"), "time",
                                json_object_get(step, "time"), "candidate", candidate)));
    }
    return 0;
}

static int compare_times(const void *a, const void *b)
{
    return strcmp(json_text(*(json_t *const *)a, "time"), json_text(*(json_t *const *)b, "time"));
}

/* A workspace that was removed meanwhile is skipped. */
static int gather_entries(const json_t *workspaces, json_t *entries, json_t **answer)
{
    JSON_EACH (row, workspaces) {
        if (call_verb(answer, "log", "{s:s}", "workspace", json_text(row, "name")) == 0)
            TRY(json_array_extend(entries, json_object_get(*answer, "entries")));
        else if (!failed_with(*answer, "not_found"))
            return -1;
    }
    return 0;
}

int report_data_gather(const char *workspace, struct report_data *out, json_t **answer)
{
    *out = (struct report_data){json_array(), json_array(), 0};
    AUTO_JSON json_t *entries = json_array();
    AUTO_ARRAY ARRAY(json_t *) sorted = {0};
    TRY(call_verb(answer, "ls", "{}"));
    TRY(choose_workspaces(json_object_get(*answer, "workspaces"), workspace, out->workspaces));
    TRY(gather_entries(out->workspaces, entries, answer));
    size_t count = json_array_size(entries);
    for (size_t i = 0; i < count; i++)
        TRY(ARRAY_PUSH(&sorted, json_array_get(entries, i)));
    ARRAY_SORT(&sorted, compare_times);
    out->omitted = count > STEPS_SHOWN ? (json_int_t)(count - STEPS_SHOWN) : 0;
    ARRAY_REMOVE(&sorted, 0, (size_t)out->omitted);
    ARRAY_EACH (step, &sorted)
        TRY(add_candidates(out, *step) ?: json_push(out->steps, json_incref(*step)));
    return 0;
}
