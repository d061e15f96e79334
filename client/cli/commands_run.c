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
     "The command sees the project at its usual path, with a private home and /tmp and no\n"
     "network. Exits with the command's status, or with 128+N after signal N, 137 at a memory\n"
     "or disk limit, 124 after a timeout, and 125 if snapfs itself failed.",
     {WORKSPACE, {"command", LIST, "CMD", false}},
     {run_options,
      OPTIONS({"until-fail", NUMBER, "N", "record up to N attempts on forks, and keep the first that fails", 0},
              NO_SERVICES)},
     STARTS_RUN, .show = show_run, .status = status_of_run, .perform = request_run},
    {"shell", "open a shell in a workspace's sandbox",
     "Starts $SHELL if that is in /usr, and otherwise bash. In an image, starts the image's\n"
     "shell. The session is a run, so undo reverts it.",
     {WORKSPACE}, {run_options}, STARTS_RUN, .show = show_run, .status = status_of_run},
    {"replay", "repeat a past run, and compare the results",
     "Runs on a temporary fork of the run's starting snapshot, with the same input. If the run\n"
     "was recorded, the thread order, clocks and random numbers are the same too. Exits with 1\n"
     "if the output, exit status or files differ.",
     {RUN, {"arguments", LIST, "GDB-ARG", true}},
     {OPTIONS({"on", TEXT, "REF", "start from REF's files instead, to check a fix", 0},
              {"attempts", NUMBER, "N", "with --on, try both the old and the new files up to N times", 0},
              {"env", LIST, "NAME[=VALUE]", "supply a variable that the push left out", 'e'},
              {"gdb", FLAG, NULL, "debug the replay in gdb; arguments after -- go to gdb", 0},
              {"program", TEXT, "NAME", "with --gdb, debug this program and not the one that failed", 0},
              {"shell", FLAG, NULL, "open a shell where the run started, instead of replaying it", 0})},
     SENDS_ENVIRONMENT | CAPTURES | IMPORTS,
     .show_for = show_replay, .status = status_of_replay, .perform = request_replay},
    {"ps", "list the live runs",
     "Covers one workspace, or all of them. Includes runs that only have lingering processes\n"
     "left.",
     {{"workspace", TEXT, "WS", true}}, {NULL}, .show = show_ps},
    {"show", "describe a run",
     "Prints its command, limits, result, duration, peak memory, network requests and changed\n"
     "files.",
     {RUN}, {NULL}, CAPTURES, .show = show_record},
    {"logs", "print a run's output",
     "Secrets are masked. On a terminal, control characters are escaped.",
     {RUN_OR_SERVICE}, {OPTIONS({"follow", FLAG, NULL, "keep printing until the run ends", 'f'})},
     CAPTURES, .perform = request_logs},
    {"wait", "wait for a run to end",
     "Exits with the run's status, as run does.",
     {RUN}, {NULL}, CAPTURES | IS_RUN, .show = show_ending, .status = status_of_run},
    {"kill", "stop a run",
     "Sends its processes SIGTERM, and SIGKILL two seconds later. The files that it wrote are\n"
     "kept.",
     {RUN_OR_SERVICE}, {OPTIONS({"signal", TEXT, "NAME", "send this signal to the command instead", 's'})},
     .traits = CAPTURES},
    {"restart", "stop a run, and start it again in the background",
     "Prints the new run's id. Secrets come from your environment, or else from the live run.\n"
     "For a service, waits until it is ready, and exits with 1 if it fails to start.",
     {RUN_OR_SERVICE}, {NULL}, SENDS_ENVIRONMENT, .show = show_restart, .status = status_of_up},
    {"stop", "stop all runs of a workspace, and their leftover processes",
     "Each run is stopped as by kill.",
     {WORKSPACE}, {NULL}, .show = show_stop},
    {"config", "show or set a workspace's defaults", "Forks inherit them.",
     {WORKSPACE},
     {run_options,
      OPTIONS(WORKSPACE_OPTIONS(AS_OPTION) {"reset", FLAG, NULL, "clear all existing defaults first", 0},
              {"track", FLAG, NULL, "checkpoint its directory as you edit it", 0},
              {"no-track", FLAG, NULL, "stop checkpointing its directory", 0},
              {"origin", TEXT, "DIR", "point the workspace at its directory's new location", 0})},
     .show = show_config, .perform = request_config},
    {0},
};
/* clang-format on */
