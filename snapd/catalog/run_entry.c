#include "snapd/catalog/run_entry.h"

static int refuse_id(const struct caller *caller, const char *id)
{
    struct id unused;
    if (strcmp(id, ".") != 0 && catalog_get_id(caller->daemon->store, KEY_NAME(id), &unused) < 0)
        return FAIL_HINT(caller->error, -EINVAL,
                         "it looks like r17; snapfs ps and snapfs log list them",
                         "\"%s\" is not the id of a run", id);
    error_format(caller->error, 0, "%s names a workspace, and not a run", id);
    error_hint(caller->error,
               "snapfs ps %s and snapfs log %s list its runs; snapfs stop %s ends them", id, id,
               id);
    return -EINVAL;
}

int run_lookup(const struct caller *caller, const char *id, json_int_t *number, json_t **record)
{
    if (!name_is_run(phrase("%s%s", *id == 'r' ? "" : "r", id).text, number))
        return refuse_id(caller, id);
    int r = catalog_get(caller->daemon->store, KEY_RUN(*number), record);
    if (r != -ENOENT)
        return r;
    GUARD(&caller->daemon->lock);
    return FAIL_HINT(caller->error, r, "snapfs log lists the runs",
                     *number > 0 && *number <= caller->daemon->last_run
                         ? "the run r%lld has expired, or never started"
                         : "no run r%lld",
                     *number);
}

int run_describe(json_int_t number, const json_t *record, json_t **out)
{
    static const char *const copied[] = {"command", "cwd",     "reason", "exit",
                                         "signal",  "wall_ms", "changed"};
    AUTO_JSON json_t *run = json_pack("{s:o, s:o, s:o}", "run", run_name_json(number), "before",
                                      id_as_ref(id_parse(json_text(record, "before"))), "after",
                                      id_as_ref(id_parse(json_text(record, "after"))));
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        TRY(json_put(run, copied[i],
                     json_incref(json_object_get(record, copied[i]) ?: json_null())));
    *out = STEAL(run);
    return 0;
}
