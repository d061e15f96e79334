/* The commands on the project file and its services. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

#define WORKSPACE_OR_HERE             \
    {                                 \
        "workspace", TEXT, "WS", true \
    }

#define SERVICES                          \
    {                                     \
        "services", LIST, "SERVICE", true \
    }

static int default_to_here(json_t *request)
{
    return json_text(request, "workspace") ? 0 : json_put(request, "workspace", json_string("."));
}

static int request_down(const struct invocation *invocation, json_t **answer)
{
    return default_to_here(invocation->request) ?: request_perform(invocation, answer);
}

static int request_up(const struct invocation *invocation, json_t **answer)
{
    json_t *request = invocation->request;
    TRY(request_refuse_options(
        request, STRING_LIST("discard", "linger", "record", "parallel", "seed", "cwd", "publish"),
        "a service's own settings are in snapfs.yaml", answer));
    if (!json_text(request, "workspace"))
        TRY(default_to_here(request) ?: request_import_if_new(invocation, answer));
    TRY(may_remark() && !invocation->json ? json_put(request, "verbose", json_true()) : 0);
    return request_logs(invocation, answer);
}

/* clang-format off */
const struct command up_commands[] = {
    {"up", "run the setup, start the services, and wait until they are ready",
     "Reads snapfs.yaml or a Procfile, and prints the services' addresses. A service that is\n"
     "up to date keeps running, so up is safe to repeat. Exits with 1 if one fails to start.",
     {WORKSPACE_OR_HERE, SERVICES},
     {OPTIONS({"setup", FLAG, NULL, "run the setup even if its inputs have not changed", 0}),
      run_options},
     SENDS_ENVIRONMENT | IMPORTS, .show_for = show_up, .status = status_of_up, .perform = request_up},
    {"down", "stop a workspace's services",
     "Each service is stopped before those that it depends on.",
     {WORKSPACE_OR_HERE, SERVICES}, {NULL}, SENDS_ENVIRONMENT, .show = show_stop,
     .perform = request_down},
    {"trust", "allow what a project's snapfs.yaml asks for outside the sandbox",
     "Lists the hosts, paths, variables, secrets, devices and ports that the file asks for,\n"
     "and grants them to every workspace of that directory. If the file later asks for more,\n"
     "you must trust it again.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"dry-run", FLAG, NULL, "only list them", 'n'},
              {"revoke", FLAG, NULL, "revoke all of the directory's grants", 0})},
     SENDS_ENVIRONMENT, .show_for = show_trust},
    {0},
};
/* clang-format on */
