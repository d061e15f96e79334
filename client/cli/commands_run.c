/* The commands on runs. */
#include "client/cli/commands.h"
#include "client/cli/show_run.h"

/* clang-format off */
const struct option_spec run_options[] = {
    {"timeout", TEXT, "TIME", "end the run after this long (default 30m; 0 for never)", 0},
    {"env", LIST, "NAME[=VALUE]", "set a variable, or pass yours on", 'e'},
    {"cwd", TEXT, "DIR", "start there, not at the top of the project", 0},
    {"net", TEXT, "none", "no network, which is the default", 0},
    {0},
};

const struct command run_commands[] = {
    {"run", "run a command in a workspace's sandbox",
     "The project is at its origin's path, with a private home and /tmp and no network.\n"
     "Exits with the command's status: 128+N after signal N, 124 at the timeout, 125 if\n"
     "snapfs failed.",
     {WORKSPACE, {"command", LIST, "CMD", false}}, {run_options},
     SENDS_ENVIRONMENT | READS_INPUT | CAPTURES | IS_RUN, show_run, status_of_run, NULL},
    {"config", "show or set a workspace's defaults", "Forks inherit them.",
     {WORKSPACE},
     {run_options,
      OPTIONS({"checkpoint", TEXT, "TIME", "snapshot changes this often (default 60s; 0 for never)", 0},
              {"keep", NUMBER, "N", "keep the snapshots of this many steps (default 500)", 0},
              {"keep-for", TEXT, "TIME", "and for no longer than this (default 7d)", 0},
              {"reset", FLAG, NULL, "drop all earlier settings", 0})},
     0, show_config, NULL, NULL},
    {0},
};
/* clang-format on */
