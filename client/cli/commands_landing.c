/* The commands that compare, merge and apply work. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

#define TEST                                                                                       \
    {                                                                                              \
        "test", TEXT, "SHELL", "the test, which passes with status 0 (default: from snapfs.yaml)", \
            0                                                                                      \
    }

/* clang-format off */
#define MARKERS {"markers", FLAG, NULL, "write conflicting files with conflict markers", 0}

const struct command landing_commands[] = {
    {"diff", "show what apply would write, or compare two refs",
     "With one REF, shows what snapfs apply REF would write. With two, compares the first with\n"
     "the second. Skips .git and ignored files. git apply accepts the output.",
     {REF, {"other", TEXT, "REF", true}},
     {OPTIONS({"patch", FLAG, NULL, "print a patch (the default)", 'p'},
              {"stat", FLAG, NULL, "count the changed lines of each file", 0},
              {"name-status", FLAG, NULL, "list the changed files", 0},
              {"all", FLAG, NULL, "include ignored files; compares a single REF with its base", 0})},
     SENDS_ENVIRONMENT | CAPTURES | TAKES_PATHS, .show_for = show_diff, .perform = request_diff},
    {"explore", "test several changes in parallel, and keep the best that passes",
     "Forks REF for each candidate, makes its change, and runs the test. The passing candidate\n"
     "with the highest score wins, and a tie goes to the first. The other forks are removed.",
     {REF},
     {OPTIONS(TEST,
              NO_SERVICES,
              {"try", CHOICE, "SHELL", "a candidate: a command that makes a change", 0},
              {"patch", CHOICE, "FILE", "a candidate: a unified diff, or - for standard input", 0},
              {"jobs", NUMBER, "N", "try this many at a time (default: one for each CPU)", 'j'},
              {"until-fail", NUMBER, "N", "require the test to pass N recorded attempts", 0},
              {"first", FLAG, NULL, "cancel the rest when one passes", 0},
              {"protect", LIST, "GLOB", "restore the paths that match before the test runs", 0},
              {"score", TEXT, "SHELL", "rank passing candidates by the last number that this prints", 0},
              {"merge", FLAG, NULL, "merge the winner into REF's workspace", 0},
              {"keep", FLAG, NULL, "keep every fork", 0},
              {"name", TEXT, "NAME", "name the forks NAME-1, NAME-2... (default: try1, then try2...)", 0}),
      run_options},
     IMPORTS, .show_for = show_explore, .status = status_of_explore, .perform = request_explore},
    {"bisect", "find the snapshot that broke a test, and show what it changed",
     "Searches the history of WS on temporary forks. With WS.origin or ., searches that of\n"
     "your directory. If the test exits with 125, that snapshot is skipped. Exits with 1 if\n"
     "nothing is found.",
     {WORKSPACE},
     {OPTIONS(TEST,
              NO_SERVICES,
              {"good", TEXT, "REF", "a snapshot where the test passed; search only after it", 0},
              {"jobs", NUMBER, "N", "test this many at a time (default: one for each CPU)", 'j'},
              {"until-fail", NUMBER, "N", "require the test to pass N recorded attempts", 0}),
      run_options},
     TAKES_ORIGIN, .show_for = show_bisect, .status = status_of_bisect, .perform = request_bisect},
    {"merge", "merge a workspace's or snapshot's changes into a workspace",
     "Does a three-way merge from the latest common state. On a conflict, writes nothing and\n"
     "exits with 1. undo reverts a merge.",
     {WORKSPACE, REF}, {OPTIONS(MARKERS, {"force", FLAG, NULL, "use an older merge base if the right one has expired", 'f'})},
     SENDS_ENVIRONMENT | TAKES_PATHS, .show_for = show_landing, .status = status_of_landing},
    {"apply", "write a workspace's or snapshot's changes to your directory",
     "Merges them with your own changes there. On a conflict, writes nothing and exits with 1.\n"
     "If it stops part-way, with status 3, run the same command again to finish.",
     {REF},
     {OPTIONS({"dry-run", FLAG, NULL, "only list what would change", 'n'}, MARKERS,
              {"branch", TEXT, "NAME", "create this git branch from its commits, and write no files", 0},
              {"revert", FLAG, NULL, "revert the workspace's last apply", 0},
              {"force", FLAG, NULL, "apply even if the directory changed branch, or was emptied or replaced", 'f'})},
     SENDS_ENVIRONMENT | TAKES_PATHS | MAY_STOP_PART_WAY,
     .show_for = show_landing, .status = status_of_landing},
    {"update", "merge your directory's new changes into a workspace",
     "Also refreshes .git, and the ignored files that the workspace has not changed. undo\n"
     "reverts an update.",
     {WORKSPACE},
     {OPTIONS(MARKERS, {"force", FLAG, NULL, "update even if the directory was emptied or replaced", 'f'})},
     SENDS_ENVIRONMENT, .show_for = show_landing, .status = status_of_landing},
    {"patch", "apply a unified diff from standard input to a workspace",
     "Applies the whole diff or none of it. undo reverts it.",
     {WORKSPACE}, {NULL}, READS_INPUT, .show_for = show_landing},
    {0},
};
/* clang-format on */
