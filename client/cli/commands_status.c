/* The commands that list workspaces, their changes and their history; and prune. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show_status.h"

/* In the protocol, "status" is the daemon's own. */
static int request_status(const struct invocation *invocation, json_t **answer)
{
    return json_put(invocation->request, "verb", json_string("standing"))
               ?: request_perform(invocation, answer);
}

static int request_ls(const struct invocation *invocation, json_t **answer)
{
    return json_put(invocation->request, "standing", json_true())
               ?: request_perform(invocation, answer);
}

/* clang-format off */
const struct command status_commands[] = {
    {"status", "show unapplied changes, changes not yet updated, and live runs",
     "WS defaults to the workspace of the current directory. No workspace is modified.",
     {{"workspace", TEXT, "WS", true}, {"service", TEXT, "SERVICE", true}}, {NULL},
     SENDS_ENVIRONMENT, .show = show_status, .perform = request_status},
    {"ls", "list the workspaces",
     "Shows each one's parent, age, number of unapplied paths, live runs, origin and mount\n"
     "point.",
     {{0}}, {NULL}, SENDS_ENVIRONMENT, .show = show_workspaces, .perform = request_ls},
    {"log", "list snapshots, runs and applies, newest first",
     "Covers one workspace, or all of them. With paths, lists only the steps that changed\n"
     "those.",
     {{"workspace", TEXT, "WS", true}},
     {OPTIONS({"limit", NUMBER, "N", "list only the newest N", 'n'},
              {"graph", FLAG, NULL, "draw which snapshot came from which", 0})},
     TAKES_PATHS | TAKES_ORIGIN, .show_for = show_log},
    {"prune", "remove the forks that have no unapplied changes",
     "Prints their names. Keeps a fork that is in use, and one whose commits, snapshots,\n"
     "ignored files or home would be lost. A pruned fork can be brought back, as after rm.",
     {{0}},
     {OPTIONS({"dry-run", FLAG, NULL, "only list them", 'n'},
              {"older-than", TEXT, "AGE", "remove only forks that have been unused for this long", 0},
              {"force", FLAG, NULL, "also remove forks with changes to ignored files or their home", 'f'})},
     SENDS_ENVIRONMENT, .show_for = show_prune},
    {0},
};
/* clang-format on */
