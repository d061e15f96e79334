/* The commands on the store as a whole. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
const struct command store_commands[] = {
    {"gc", "expire old snapshots and free their space",
     "The daemon also does this by itself, but only gc frees removed workspaces at once.\n"
     "Labelled snapshots are kept, and so is the one that each workspace started from.",
     {{0}},
     {OPTIONS({"older-than", TEXT, "AGE", "expire all other snapshots that have been unused for this long", 0})},
     .show = show_gc},
    {"df", "show what uses space in the store",
     "Prints each workspace's size, and how much removing it would free.",
     {{0}}, {NULL}, .show = show_df},
    {"fsck", "verify everything in the store",
     "If something is damaged, names the snapshots and paths, and exits with 1.",
     {{0}},
     {OPTIONS({"repair", FLAG, NULL, "first rebuild the index from the packs", 0})},
     .show = show_fsck, .status = status_of_check},
    {"stats", "print the daemon's request counts and latencies",
     "The counts start at zero when the daemon starts.",
     {{0}}, {OPTIONS({"prometheus", FLAG, NULL, "print in Prometheus's text format", 0})},
     .show_for = show_stats, .perform = request_stats},
    {"doctor", "check that this machine supports mounts, sandboxes and limits",
     "If runs would not work, says how to fix that and exits with 1.",
     {{"workspace", TEXT, "WS", true}},
     {OPTIONS({"sandbox", FLAG, NULL, "also list everything that a run (in WS) can see", 0})},
     SENDS_ENVIRONMENT, .show = show_doctor, .status = status_of_check},
    {"daemon", "start or stop the store's daemon, or show its status",
     "Any other command starts the daemon. Stopping it ends all runs and unmounts all\n"
     "workspaces.",
     {{"action", TEXT, "start|stop|status", false}},
     {OPTIONS({"force", FLAG, NULL, "stop even if that loses writes that are waiting for disk space", 'f'})},
     .show_for = show_daemon, .perform = request_daemon},
    {0},
};
/* clang-format on */
