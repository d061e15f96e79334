/* The commands that compare, merge and apply work. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
#define MARKERS {"markers", FLAG, NULL, "write conflicts too, with both sides", 0}

const struct command landing_commands[] = {
    {"diff", "show what apply would write, or compare two refs",
     "With one REF, shows what snapfs apply REF would write. With two, compares the first with\n"
     "the second. Passes over .git and ignored files. The patch is one that git apply takes.",
     {REF, {"other", TEXT, "REF", true}},
     {OPTIONS({"patch", FLAG, NULL, "print a patch, which is the default", 'p'},
              {"stat", FLAG, NULL, "count the changed lines of each file", 0},
              {"name-status", FLAG, NULL, "list the changed files", 0},
              {"all", FLAG, NULL, "include ignored files; compares a single REF with its base", 0})},
     SENDS_ENVIRONMENT | CAPTURES | TAKES_PATHS, .show_for = show_diff, .perform = request_diff},
    {"explore", "try several changes in parallel, and keep the one that passes",
     "Forks REF for each candidate, makes its change and runs the test. The winner has the highest\n"
     "score, and then comes first. Its fork stays, and the others go.",
     {REF},
     {OPTIONS({"test", TEXT, "SHELL", "passes if it exits with 0 (default: that of snapfs.yaml)", 0},
              NO_SERVICES,
              {"try", CHOICE, "SHELL", "a candidate: a command that makes a change", 0},
              {"patch", CHOICE, "FILE", "a candidate: a unified diff, or - for standard input", 0},
              {"jobs", NUMBER, "N", "try this many at a time (default: one for each CPU)", 'j'},
              {"until-fail", NUMBER, "N", "the test must pass N times, on recorded forks, as for run", 0},
              {"first", FLAG, NULL, "cancel the rest when one passes", 0},
              {"protect", LIST, "GLOB", "before the test, put what matches back as it was", 0},
              {"score", TEXT, "SHELL", "rank those that pass by the last number this prints", 0},
              {"merge", FLAG, NULL, "merge the winner into REF's workspace", 0},
              {"keep", FLAG, NULL, "keep every fork", 0},
              {"name", TEXT, "NAME", "call the forks NAME-1 and so on (default: try1, try2...)", 0}),
      run_options},
     IMPORTS, .show_for = show_explore, .status = status_of_explore, .perform = request_explore},
    {"bisect", "find the snapshot that broke a test, and show what it changed",
     "Searches the history of WS, or with WS.origin or . that of the directory, on throwaway forks.\n"
     "A test that exits with 125 skips its snapshot. The exit status is 1 if nothing was found.",
     {WORKSPACE},
     {OPTIONS({"test", TEXT, "SHELL", "passes if it exits with 0 (default: that of snapfs.yaml)", 0},
              NO_SERVICES,
              {"good", TEXT, "REF", "the test passed here; search no further back", 0},
              {"jobs", NUMBER, "N", "test this many at a time (default: one for each CPU)", 'j'},
              {"until-fail", NUMBER, "N", "the test must pass N times, on recorded forks, as for run", 0}),
      run_options},
     TAKES_ORIGIN, .show_for = show_bisect, .status = status_of_bisect, .perform = request_bisect},
    {"merge", "bring the changes of a workspace or a snapshot into a workspace",
     "Three-way, from the latest state that both have shared. On a conflict nothing is written,\n"
     "and the exit status is 1. undo takes a merge back.",
     {WORKSPACE, REF}, {OPTIONS(MARKERS, {"force", FLAG, NULL, "start from an older base if the right one is gone", 'f'})},
     SENDS_ENVIRONMENT | TAKES_PATHS, .show_for = show_landing, .status = status_of_landing},
    {"apply", "bring the changes of a workspace or a snapshot to the origin",
     "Merges them with what you have done there. On a conflict nothing is written, and the exit\n"
     "status is 1. After status 3, the same command finishes the work.",
     {REF},
     {OPTIONS({"dry-run", FLAG, NULL, "only list what would change", 'n'}, MARKERS,
              {"branch", TEXT, "NAME", "bring its commits as this branch, and no files", 0},
              {"revert", FLAG, NULL, "take back the workspace's last apply", 0},
              {"force", FLAG, NULL, "even if the origin is on another branch, emptied or replaced", 'f'})},
     SENDS_ENVIRONMENT | TAKES_PATHS | MAY_STOP_PART_WAY,
     .show_for = show_landing, .status = status_of_landing},
    {"update", "bring the origin's later changes into a workspace",
     "Also refreshes .git and the ignored files that the workspace has not changed.\n"
     "undo takes an update back.",
     {WORKSPACE},
     {OPTIONS(MARKERS, {"force", FLAG, NULL, "even if the origin has been emptied or replaced", 'f'})},
     SENDS_ENVIRONMENT, .show_for = show_landing, .status = status_of_landing},
    {"patch", "apply a unified diff from standard input to a workspace",
     "All of it applies, or nothing does. undo takes it back.",
     {WORKSPACE}, {NULL}, READS_INPUT, .show_for = show_landing},
    {0},
};
/* clang-format on */
