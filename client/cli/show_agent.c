/* What `agent` and `attach` print. It is kept out of the agent's output, which may be piped. */
#include "client/cli/show.h"

enum {
    FILES_LISTED = 40
};

void show_agent_started(const json_t *run)
{
    remark("%s works in %s; to join it: snapfs attach %s", field(run, "run"),
           field(run, "workspace"), field(run, "run"));
}

static void put_next_steps(FILE *stream, const json_t *run)
{
    const char *name = field(run, "workspace");
    const json_t *diff = json_object_get(run, "diff");
    json_int_t live = json_number(run, "live_runs");
    if (json_number(diff, "changed") || json_object_get(diff, "error"))
        fprintf(stream,
                "  review:   snapfs diff %s\n"
                "  go back:  snapfs log %s\n"
                "  apply:    snapfs apply %s\n",
                name, name, name);
    if (live)
        fprintf(stream, "  stop its %lld live run%s:  snapfs stop %s\n", live, plural(live), name);
    fprintf(stream, "  drop:     snapfs rm %s%s\n", live ? "--force " : "", name);
}

void show_agent_ended(const json_t *run, FILE *stream)
{
    const json_t *diff = json_object_get(run, "diff");
    fflush(stdout);
    show_ending(run);
    if (!diff)
        return;
    bool is_unknown = json_object_get(diff, "error");
    fprintf(stream, "%s: %s ended with status %d%s\n", field(run, "workspace"), field(run, "run"),
            status_of_run(run),
            is_unknown || json_number(diff, "changed") ? "" : ", and changed no project files");
    if (is_unknown)
        put_error("cannot list its changes: ", diff);
    put_stat(stream, diff, FILES_LISTED);
    put_next_steps(stream, run);
    fflush(stream);
}

void show_attach(const json_t *run)
{
    if (text_is(run, "reason", "running"))
        remark("%s is still running in %s; to return to it: snapfs attach %s", field(run, "run"),
               field(run, "workspace"), field(run, "run"));
    else
        show_agent_ended(run, stderr);
}

void show_agent(const json_t *result, const json_t *request)
{
    const json_t *agents = json_object_get(result, "agents");
    if (!json_flag(request, "detach")) {
        if (json_array_size(agents) == 1)
            show_attach(json_array_get(agents, 0));
        return;
    }
    JSON_EACH (run, agents) {
        puts(field(run, "run"));
        fflush(stdout);
        if (may_remark())
            show_agent_started(run);
    }
}

int status_of_agent(const json_t *result)
{
    JSON_EACH (run, json_object_get(result, "agents"))
        if (status_of_run(run))
            return status_of_run(run);
    return 0;
}
