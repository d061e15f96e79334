/* The commands on runs. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"
#include "client/proto/run_options.h"

#define RUN                       \
    {                             \
        "run", TEXT, "RUN", false \
    }
#define RUN_OR_SERVICE                   \
    {"run", TEXT, "RUN|WS", false},      \
    {                                    \
        "service", TEXT, "SERVICE", true \
    }
#define STARTS_RUN \
    (SENDS_ENVIRONMENT | READS_INPUT | CAPTURES | IS_RUN | MAY_BE_INTERACTIVE | IMPORTS)

/* clang-format off */
const struct command run_commands[] = {
    {"run", "run a command in a workspace's sandbox",
     "The project is at its origin's path, with a private home and /tmp and no network.\n"
     "Exits with the command's status: 128+N after signal N, 137 at a limit of memory or disk,\n"
     "124 at the timeout, 125 if snapfs failed.",
     {WORKSPACE, {"command", LIST, "CMD", false}},
     {run_options,
      OPTIONS({"until-fail", NUMBER, "N", "record up to N attempts on forks, and keep the first that fails", 0},
              NO_SERVICES)},
     STARTS_RUN, .show = show_run, .status = status_of_run, .perform = request_run},
    {"shell", "open a shell in a workspace's sandbox",
     "It is a run like any other: yours if $SHELL is in /usr, or else bash. An image has its own.",
     {WORKSPACE}, {run_options}, STARTS_RUN, .show = show_run, .status = status_of_run},
    {"replay", "run a past run again, and compare",
     "On a throwaway fork of its starting snapshot, with the same input; after --record, also the\n"
     "same thread order, clocks and random numbers. Exits with 1 if the output, status or\n"
     "files differ.",
     {RUN, {"arguments", LIST, "GDB-ARG", true}},
     {OPTIONS({"on", TEXT, "REF", "start from these files instead, to try a fix", 0},
              {"attempts", NUMBER, "N", "with --on, try both the old and the new files up to N times", 0},
              {"env", LIST, "NAME[=VALUE]", "supply a variable that a push left out", 'e'},
              {"gdb", FLAG, NULL, "debug the replay in gdb, with the arguments after --", 0},
              {"program", TEXT, "NAME", "with --gdb, debug this program and not the one that failed", 0},
              {"shell", FLAG, NULL, "open a shell in place of the command, and compare nothing", 0})},
     SENDS_ENVIRONMENT | CAPTURES,
     .show_for = show_replay, .status = status_of_replay, .perform = request_replay},
    {"ps", "list the live runs", "Of one workspace or of all, with those that only linger.",
     {{"workspace", TEXT, "WS", true}}, {NULL}, .show = show_ps},
    {"show", "describe a run",
     "Its command, limits, result, time, peak memory, network requests and changed files.",
     {RUN}, {NULL}, CAPTURES, .show = show_record},
    {"logs", "print what a run has printed",
     "Secrets are masked, and on a terminal control characters are escaped.",
     {RUN_OR_SERVICE}, {OPTIONS({"follow", FLAG, NULL, "go on until the run is over", 'f'})},
     CAPTURES, .perform = request_logs},
    {"wait", "wait for a run to end", "Exits with its status, as run does.",
     {RUN}, {NULL}, CAPTURES | IS_RUN, .show = show_ending, .status = status_of_run},
    {"kill", "end a run",
     "Its processes get SIGTERM, and two seconds later SIGKILL. What it wrote is kept.",
     {RUN_OR_SERVICE}, {OPTIONS({"signal", TEXT, "NAME", "only send this signal to the command", 's'})},
     .traits = CAPTURES},
    {"restart", "end a run, and start it again, detached",
     "Prints the new run's id. Secrets come from your environment, or else from the live run.\n"
     "For a service it waits until that is ready, and exits with 1 if it fails to start.",
     {RUN_OR_SERVICE}, {NULL}, SENDS_ENVIRONMENT, .show = show_restart, .status = status_of_up},
    {"stop", "end a workspace's runs, and whatever they left running", "As kill does, for each.",
     {WORKSPACE}, {NULL}, .show = show_stop},
    {"config", "show or set a workspace's defaults", "Forks inherit them.",
     {WORKSPACE},
     {run_options,
      OPTIONS(WORKSPACE_OPTIONS(AS_OPTION) {"reset", FLAG, NULL, "drop all earlier defaults", 0},
              {"track", FLAG, NULL, "checkpoint its directory as that changes", 0},
              {"no-track", FLAG, NULL, "stop doing so", 0},
              {"origin", TEXT, "DIR", "its directory has moved here", 0})},
     .show = show_config, .perform = request_config},
    {0},
};
/* clang-format on */
