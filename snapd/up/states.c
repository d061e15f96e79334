#include "snapd/up/states.h"

#include "fs/base/spelling.h"

void states_free(struct service_states *states)
{
    ARRAY_EACH (each, states)
        ARRAY_FREE(&each->ports);
    ARRAY_FREE_OWNING(states, name);
}

static int add_json(const struct service_state *state, json_t *rows)
{
    AUTO_JSON json_t *ports = json_object();
    ARRAY_EACH (each, &state->ports)
        TRY(json_put(ports, phrase("%lld", each->port).text, json_integer(each->host_port)));
    return json_push(rows,
                     json_pack("{s:s, s:o, s:s, s:O}", "name", state->name, "run",
                               run_name_json(state->run), "state", state->state, "ports", ports));
}

json_t *states_json(const struct service_states *states)
{
    AUTO_JSON json_t *rows = json_array();
    ARRAY_EACH (each, states)
        if (add_json(each, rows) < 0)
            return NULL;
    return STEAL(rows);
}

static int add_state(const char *text, json_int_t run, const char *state,
                     struct service_states *out)
{
    return ARRAY_PUSH_OWNING(out, name, (struct service_state){strdup(text), run, .state = state});
}

int states_add_run(const struct run *run, struct service_states *out)
{
    const char *name = run->record.service.name;
    TRY(add_state(name ?: run_name(run->number).text, run->number,
                  name && !run->is_ready ? "starting" : "running", out));
    ARRAY_EACH (listener, gateway_listeners(run->sandbox.gateway))
        if (listener->target)
            TRY(ARRAY_PUSH(&out->items[out->count - 1].ports,
                           (struct published_port){listener->port, listener->target}));
    return 0;
}

static const char *state_of_ended(const struct run_record *record)
{
    if (!*record->reason || strcmp(record->reason, "killed") == 0 ||
        strcmp(record->reason, "lost") == 0 ||
        (record->options.linger.value && !record->exit.value))
        return "stopped";
    return run_record_succeeded(record) ? "exited" : "failed";
}

static int add_service(const struct workspace *workspace, const struct roster *roster,
                       const char *name, struct service_states *out)
{
    const struct run *run = live_service(workspace, name);
    if (run)
        return states_add_run(run, out);
    AUTO_RUN_RECORD struct run_record record = {0};
    json_int_t number = roster_run(roster, name);
    bool exists =
        number && TRY(was_found(run_record_load(workspace->daemon->store, number, &record)));
    return add_state(name, exists ? number : 0, state_of_ended(&record), out);
}

int states_list(struct daemon *daemon, struct id id, const struct project_file *file,
                struct service_states *out)
{
    AUTO_ROSTER struct roster roster = {0};
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(workspace_open_id(daemon, id, &workspace));
    TRY(roster_load(daemon->store, id, &roster));
    for (size_t i = 0; file && i < file->services.count; i++)
        TRY(add_service(workspace, &roster, file->services.items[i].name, out));
    ARRAY_EACH (entry, &roster.services)
        if (entry->name && (!file || (!project_file_service(file, entry->name) &&
                                      live_service(workspace, entry->name))))
            TRY(add_service(workspace, &roster, entry->name, out));
    return 0;
}

int states_describe(const struct caller *caller, const char *workspace, struct service_states *out)
{
    AUTO_PROJECT struct project project = {0};
    struct caller quiet = *caller;
    struct id id;
    quiet.error = &(struct error){0};
    TRY(workspace_find(caller, workspace, &id));
    int r = project_load(&quiet, workspace, WITH_PROCFILE, &project);
    return r == -ENOMEM ? r : states_list(caller->daemon, id, r < 0 ? NULL : &project.file, out);
}

int refuse_service(const struct project_file *file, const char *workspace, const char *name,
                   struct error *error)
{
    error_format(error, 0, "%s has no service \"%s\"", workspace, name);
    project_file_suggest(file, name, error);
    return -ENOENT;
}

int states_find(const struct caller *caller, const char *workspace, const char *name,
                struct service_states *out)
{
    AUTO_STATES struct service_states all = {0};
    AUTO_PROJECT struct project project = {0};
    TRY(states_describe(caller, workspace, &all));
    ARRAY_EACH (each, &all) {
        if (strcmp(each->name, name) == 0) {
            TRY(ARRAY_PUSH(out, *each));
            *each = (struct service_state){0};
            return 0;
        }
    }
    TRY(project_load(caller, workspace, WITH_PROCFILE, &project));
    return refuse_service(&project.file, project.record.name, name, caller->error);
}

struct search {
    struct store *store;
    const char *name;
    struct strings *found;
};

static int note_if_it_has(void *context, const char *key, void *roster)
{
    const struct search *search = context;
    AUTO_RECORD struct workspace_record record = {0};
    if (!roster_run(roster, search->name))
        return 0;
    int exists = TRY(was_found(record_load(search->store, id_parse(key), &record)));
    return exists && !record.removed ? strings_add(search->found, record.name) : 0;
}

/* Returns 1 if a name is, or is close to, that of one of these services. */
static int is_near_a_service(const struct caller *caller, const char *name)
{
    AUTO_STATES struct service_states all = {0};
    struct suggestion nearest = {.typed = name};
    struct id unused;
    TRY(states_describe(caller, ".", &all));
    ARRAY_EACH (each, &all)
        suggestion_offer(&nearest, each->name);
    return nearest.best && (strcmp(nearest.best, name) == 0 ||
                            catalog_get_id(caller->daemon->store, KEY_NAME(name), &unused) < 0);
}

int states_find_workspace(const struct caller *caller, const char *name, struct buf *out)
{
    struct store *store = caller->daemon->store;
    AUTO_STRINGS struct strings found = {0};
    struct caller quiet = *caller;
    quiet.error = &(struct error){0};
    if (workspace_find(&quiet, ".", &(struct id){""}) == 0)
        return TRY(is_near_a_service(caller, name)) ? buf_printf(out, ".") ?: 1 : 0;
    TRY(catalog_scan(store, KEY_ALL_SERVICES, &roster_schema, note_if_it_has,
                     &(struct search){store, name, &found}));
    if (found.count > 1)
        return FAIL_HINT(caller->error, -EINVAL, "name the workspace before it",
                         "%zu workspaces have a service \"%s\"", found.count, name);
    return found.count ? buf_printf(out, "%s", *found.items) ?: 1 : 0;
}

int run_lookup_named(const struct caller *caller, const char *name, struct run_record *out)
{
    AUTO_BUF struct buf workspace = {0};
    AUTO_STATES struct service_states found = {0};
    const char *slash = strrchr(name, '/'), *service = slash ? slash + 1 : name;
    if (name_is_run(name, NULL) || !name[strspn(name, "0123456789")])
        return run_lookup(caller, name, out);
    if (slash)
        TRY(buf_add(&workspace, name, (size_t)(slash - name)));
    else if (!TRY(states_find_workspace(caller, name, &workspace)))
        return run_lookup(caller, name, out);
    TRY(states_find(caller, buf_text(&workspace), service, &found));
    const struct service_state *state = ARRAY_LAST(&found);
    return state && state->run ? run_lookup(caller, run_name(state->run).text, out)
                               : FAIL_HINT(caller->error, -ENOENT, "snapfs up starts it",
                                           "%s has not been started", service);
}
