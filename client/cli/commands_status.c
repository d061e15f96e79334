/* The commands that say what there is and where it stands, and prune, which acts on that. */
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
    {"status", "show what is unapplied, how far behind a workspace is, and what is running",
     "By default for the workspace of the current directory. It changes no workspace.",
     {{"workspace", TEXT, "WS", true}, {"service", TEXT, "SERVICE", true}}, {NULL},
     SENDS_ENVIRONMENT, .show = show_status, .perform = request_status},
    {"ls", "list the workspaces",
     "With their parents, ages, counts of unapplied paths, live runs, origins and mounts.",
     {{0}}, {NULL}, SENDS_ENVIRONMENT, .show = show_workspaces, .perform = request_ls},
    {"log", "list snapshots, runs and applies, newest first",
     "Of one workspace or of all; with paths, only the steps that changed them.",
     {{"workspace", TEXT, "WS", true}},
     {OPTIONS({"limit", NUMBER, "N", "only the newest N", 'n'},
              {"graph", FLAG, NULL, "draw which snapshot came from which", 0})},
     TAKES_PATHS | TAKES_ORIGIN, .show_for = show_log},
    {"prune", "remove the forks that have nothing unapplied",
     "Prints their names. Keeps any that is in use, or has commits, snapshots, ignored files\n"
     "or files in its home that would be lost. As after rm, each can be brought back.",
     {{0}},
     {OPTIONS({"dry-run", FLAG, NULL, "only list them", 'n'},
              {"older-than", TEXT, "AGE", "only those that have been unused for so long", 0},
              {"force", FLAG, NULL, "also those with ignored files or a home of their own", 'f'})},
     SENDS_ENVIRONMENT, .show_for = show_prune},
    {0},
};
/* clang-format on */
