/* The commands on the store as a whole. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
const struct command store_commands[] = {
    {"gc", "expire old snapshots and give space back",
     "This also happens by itself, but only gc frees removed workspaces at once. Labelled "
     "snapshots, and those that workspaces began as, stay.",
     {{0}},
     {OPTIONS({"older-than", TEXT, "AGE", "expire every other snapshot unused for this long", 0})},
     .show = show_gc},
    {"df", "show what takes up space",
     "For each workspace: the size of its files, and what removing it would free.",
     {{0}}, {NULL}, .show = show_df},
    {"fsck", "verify everything in the store",
     "Exits with 1, and names the snapshots and paths, if something is damaged.",
     {{0}},
     {OPTIONS({"repair", FLAG, NULL, "first rebuild the index from the packs", 0})},
     .show = show_fsck, .status = status_of_check},
    {"stats", "show the daemon's counts and latencies", "They start at zero with each daemon.",
     {{0}}, {OPTIONS({"prometheus", FLAG, NULL, "in Prometheus's text format", 0})},
     .show_for = show_stats, .perform = request_stats},
    {"doctor", "check that this machine can mount, sandbox and limit",
     "Exits with 1, and names the cure, if runs would not work.",
     {{"workspace", TEXT, "WS", true}},
     {OPTIONS({"sandbox", FLAG, NULL, "also list all that a run, or one in WS, can see", 0})},
     SENDS_ENVIRONMENT, .show = show_doctor, .status = status_of_check},
    {"daemon", "start or stop the store's daemon, or ask after it",
     "Any other command starts it. Stopping it ends runs and unmounts.",
     {{"action", TEXT, "start|stop|status", false}},
     {OPTIONS({"force", FLAG, NULL, "stop even if that loses writes that wait for room", 'f'})},
     .show_for = show_daemon, .perform = request_daemon},
    {0},
};
/* clang-format on */
