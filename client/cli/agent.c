/* `agent` and `attach`: a fork, its services, a run that outlives this process, and its summary. */
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/flows/exploration.h"

#include <sys/ioctl.h>

enum {
    USUAL_ROWS = 24,
    USUAL_COLUMNS = 80,
};

static bool is_running(const json_t *run)
{
    return text_is(run, "reason", "running");
}

/* Adds what `apply` would write, or why that is unknown. */
static int add_summary(json_t *run)
{
    AUTO_JSON json_t *diff = NULL, *others = NULL;
    if (is_running(run))
        return 0;
    call_verb(&diff, "diff", "{s:s, s:o, s:b}", "ref", field(run, "workspace"), "environment",
              own_environment(), "stat", true);
    call_verb(&others, "ps", "{s:s}", "workspace", field(run, "workspace"));
    return json_put(run, "diff", STEAL(diff))
               ?: json_put(
                      run, "live_runs",
                      json_integer((json_int_t)json_array_size(json_object_get(others, "runs"))));
}

/* Takes over `request`. */
static int perform_as(const struct invocation *invocation, unsigned traits, json_t *request,
                      json_t **answer)
{
    AUTO_JSON json_t *own = request;
    struct invocation other = {&(struct command){.traits = traits}, own, .json = invocation->json};
    return own ? request_perform(&other, answer) : -ENOMEM;
}

/* A run that has no terminal is given none of ours. */
int request_attach(const struct invocation *invocation, json_t **answer)
{
    TRY(call_verb(answer, "show", "{s:O}", "run", json_object_get(invocation->request, "run")));
    unsigned dropped = json_flag(*answer, "on_terminal") ? 0 : MAY_BE_INTERACTIVE;
    TRY(perform_as(invocation, invocation->command->traits & ~dropped,
                   json_incref(invocation->request), answer));
    return add_summary(*answer);
}

static int make_forks(const struct invocation *invocation, json_t **answer)
{
    json_t *request = invocation->request;
    TRY(json_put(request, "ref", json_bytes(json_text(request, "from") ?: ".")));
    json_object_del(request, "from");
    TRY(request_import_if_new(invocation, answer));
    AUTO_JSON json_t *own = json_copy(request);
    json_object_del(own, "no_services");
    TRY(json_put(own, "verb", json_string("agent_forks")));
    return perform_as(invocation, SENDS_ENVIRONMENT, STEAL(own), answer);
}

/* An agent that starts in the background gets a terminal all the same, for attach. */
static int give_terminal(json_t *request)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return json_object_update_new(request,
                                  json_pack("{s:b, s:b, s:i, s:i}", "detach", true, "terminal",
                                            true, "rows", size.ws_row ?: USUAL_ROWS, "columns",
                                            size.ws_col ?: USUAL_COLUMNS)) < 0
               ? -ENOMEM
               : 0;
}

static int start(const struct invocation *invocation, const json_t *forks, json_t *workspace,
                 bool in_background, json_t **answer)
{
    const json_t *given = invocation->request;
    AUTO_JSON json_t *request = run_fields_of(given),
                     *own = json_pack(
                         "{s:s, s:O, s:O, s:b, s:O*, s:O*, s:b, s:b}", "verb", "run", "workspace",
                         workspace, "command", json_object_get(forks, "command"), "attachable",
                         true, "cwd", json_object_get(forks, "cwd"), "profile",
                         json_object_get(given, "agent"), "detach", false, "discard", false);
    TRY(json_object_update_missing(request, own) < 0 ? -ENOMEM : 0);
    TRY(in_background ? give_terminal(request) : 0);
    unsigned traits = in_background ? 0 : invocation->command->traits;
    return perform_as(invocation, traits, STEAL(request), answer);
}

static void remark_on_services(const json_t *up)
{
    remark_notices(up);
    JSON_EACH (service, json_object_get(up, "services")) {
        const char *port;
        json_t *host_port;
        json_object_foreach (json_object_get(service, "ports"), port, host_port)
            remark("%s/%s is at 127.0.0.1:%lld->%s", field(up, "workspace"), field(service, "name"),
                   json_integer_value(host_port), port);
    }
}

/* The setup's output is shown as it comes only where it cannot pass for the agent's. */
static int bring_up(const struct invocation *invocation, json_t *workspace, json_t **answer)
{
    bool verbose = !invocation->json && isatty(STDOUT_FILENO) && may_remark();
    TRY(perform_as(invocation, SENDS_ENVIRONMENT,
                   json_pack("{s:s, s:O, s:b, s:b}", "verb", "up", "workspace", workspace,
                             "optional", true, "verbose", verbose),
                   answer));
    AUTO_JSON json_t *up = STEAL(*answer);
    json_t *failure = json_object_get(up, "failure");
    if (!invocation->json && !json_is_object(failure))
        remark_on_services(up);
    if (!json_is_object(failure))
        return 0;
    if (!invocation->json && (json_text(failure, "service") || !verbose))
        put_log_tail(failure);
    refuse(answer, -ENOTSUP, "--no-services starts the agent without them", "%s",
           field(failure, "message"));
    json_object_set(json_object_get(*answer, "error"), "log", json_object_get(failure, "log"));
    return -1;
}

/* A fork in which no agent has started holds nothing of the user's. */
static void drop_unused(const json_t *names, size_t first)
{
    JSON_EACH (name, names) {
        AUTO_JSON json_t *ignored = NULL;
        if (name_index >= first)
            call_verb(&ignored, "rm", "{s:[O], s:b}", "targets", name, "force", true);
    }
}

/* After any other failure, the agent may have started and done work. */
static bool was_refused(const json_t *answer)
{
    return failed_with(answer, "invalid") || failed_with(answer, "permission") ||
           failed_with(answer, "unavailable");
}

static int start_all(const struct invocation *invocation, const json_t *forks, json_t *agents,
                     json_t **answer)
{
    const json_t *names = json_object_get(forks, "workspaces"), *request = invocation->request;
    bool in_background = json_flag(request, "detach") || json_array_size(names) > 1;
    JSON_EACH (name, names) {
        int r = json_flag(request, "no_services") ? 0 : bring_up(invocation, name, answer);
        bool is_up = r == 0;
        if (is_up && start(invocation, forks, name, in_background, answer) == 0) {
            TRY(json_push(agents, STEAL(*answer)));
            continue;
        }
        drop_unused(names, name_index + (is_up && !was_refused(*answer)));
        if (!invocation->json)
            JSON_EACH (agent, agents)
                show_agent_started(agent);
        return -1;
    }
    return 0;
}

/* Each is described as soon as it and those before it have ended. */
static int await_all(const struct invocation *invocation, json_t *agents, json_t **answer)
{
    if (!invocation->json)
        JSON_EACH (agent, agents)
            show_agent_started(agent);
    JSON_EACH (agent, agents) {
        TRY(call_verb(answer, "wait", "{s:s, s:b}", "run", field(agent, "run"), "capture",
                      invocation->json));
        TRY(add_summary(*answer));
        if (!invocation->json)
            show_agent_ended(*answer, stdout);
        TRY(json_array_set(agents, agent_index, *answer) < 0 ? -ENOMEM : 0);
    }
    return 0;
}

int request_agent(const struct invocation *invocation, json_t **answer)
{
    TRY(make_forks(invocation, answer));
    AUTO_JSON json_t *forks = STEAL(*answer), *agents = json_array(), *runs = json_array();
    TRY(start_all(invocation, forks, agents, answer));
    if (!json_flag(invocation->request, "detach"))
        TRY(json_array_size(agents) > 1 ? await_all(invocation, agents, answer)
                                        : add_summary(json_array_get(agents, 0)));
    JSON_EACH (agent, agents)
        TRY(json_push(runs, json_incref(json_object_get(agent, "run"))));
    json_decref(*answer);
    *answer = json_pack("{s:O, s:O, s:O}", "workspaces", json_object_get(forks, "workspaces"),
                        "runs", runs, "agents", agents);
    return *answer ? 0 : -ENOMEM;
}
