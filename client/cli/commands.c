#include "client/cli/cli.h"

#define OPTIONS(...) ((const struct option_spec[]){__VA_ARGS__, {0}})
#define WORKSPACE                      \
    {                                  \
        "workspace", TEXT, "WS", false \
    }
#define REF                       \
    {                             \
        "ref", TEXT, "REF", false \
    }
#define PATH                        \
    {                               \
        "path", TEXT, "PATH", false \
    }

/* clang-format off */
static const struct option_spec run_options[] = {
    {"timeout", TEXT, "TIME", "end the run after this long (default 30m; 0 for never)", 0},
    {"env", LIST, "NAME[=VALUE]", "set a variable, or pass yours on", 'e'},
    {"cwd", TEXT, "DIR", "start there, not at the top of the project", 0},
    {"net", TEXT, "none", "no network, which is the default", 0},
    {0},
};

static const struct option_spec rewind_options[] = {
    {"stop", FLAG, NULL, "end the workspace's live runs first", 0},
    {"restart", FLAG, NULL, "the same as --stop, as no run is detached", 0},
    {"live", FLAG, NULL, "go ahead under live runs", 0},
    {0},
};

const struct command commands[] = {
    {"init", "import a directory as a new workspace",
     "Takes everything, .git and ignored files too. The directory is only read.",
     {{"path", TEXT, "DIR", false}},
     {OPTIONS({"name", TEXT, "WS", "the workspace's name (default: the directory's)", 0},
              {"exclude", LIST, "GLOB", "leave out what matches, as in .gitignore", 0})},
     SENDS_ENVIRONMENT, show_init, NULL, NULL},
    {"fork", "make new workspaces from a workspace or a snapshot",
     "A fork shares all its data with its source, and sees no later change there.",
     {REF, {"names", LIST, "NAME", false}},
     {OPTIONS({"count", NUMBER, "N", "make NAME-1 to NAME-N", 0})},
     0, show_fork, NULL, NULL},
    {"run", "run a command in a workspace's sandbox",
     "The project is at its origin's path, with a private home and /tmp and no network.\n"
     "Exits with the command's status: 128+N after signal N, 124 at the timeout, 125 if\n"
     "snapfs failed.",
     {WORKSPACE, {"command", LIST, "CMD", false}}, {run_options},
     SENDS_ENVIRONMENT | READS_INPUT | CAPTURES | IS_RUN, show_run, status_of_run, NULL},
    {"snapshot", "keep a workspace's present state",
     "Prints the snapshot's @ID. With a label it is also WS@LABEL.",
     {WORKSPACE, {"label", TEXT, "LABEL", true}},
     {OPTIONS({"message", TEXT, "TEXT", "a note for the log", 'm'},
              {"force", FLAG, NULL, "move the label if it is taken", 'f'})},
     0, show_snapshot, NULL, NULL},
    {"restore", "take a workspace, or some paths of it, back to a snapshot",
     "What is replaced is snapshotted first, so undo brings it back.",
     {WORKSPACE, REF}, {rewind_options},
     TAKES_PATHS, show_rewind, NULL, NULL},
    {"undo", "take back the latest run or restore that changed something",
     "Reverts that step's paths alone. Repeat it to go further back.",
     {WORKSPACE},
     {rewind_options,
      OPTIONS({"force", FLAG, NULL, "also if they changed since, or runs overlapped", 'f'})},
     0, show_rewind, NULL, NULL},
    {"mount", "show a workspace's project on the host",
     "Prints the path. It stays mounted until unmount, across restarts of the daemon.",
     {WORKSPACE, {"path", TEXT, "EMPTYDIR", true}},
     {OPTIONS({"allow-other", FLAG, NULL, "let other users in, as file modes permit", 0})},
     0, show_mount, NULL, NULL},
    {"unmount", "take a workspace off the host", "Its files stay in the store.",
     {WORKSPACE},
     {OPTIONS({"force", FLAG, NULL, "end its runs, and cut off whoever is using it", 'f'})},
     0, NULL, NULL, NULL},
    {"ls", "list the workspaces", "With their latest snapshots, origins and mounts.",
     {{0}}, {NULL}, 0, show_ls, NULL, NULL},
    {"log", "list snapshots and runs, newest first",
     "Of one workspace or of all; with paths, only the steps that changed them.",
     {{"workspace", TEXT, "WS", true}},
     {OPTIONS({"graph", FLAG, NULL, "draw which snapshot came from which", 0})},
     TAKES_PATHS, show_log, NULL, NULL},
    {"rm", "remove workspaces or snapshots", "Forks of them are not affected.",
     {{"targets", LIST, "WS|@ID", false}},
     {OPTIONS({"force", FLAG, NULL, "end their runs, and cut off whoever is using them", 'f'})},
     0, show_rm, NULL, NULL},
    {"cat", "print a file of a workspace or a snapshot",
     "PATH is relative to the project, or starts with home: or tmp:.",
     {REF, PATH}, {NULL}, CAPTURES, NULL, NULL, NULL},
    {"put", "write standard input to a file of a workspace",
     "Makes missing directories. The file changes all at once, when the input ends.",
     {WORKSPACE, PATH}, {NULL}, READS_INPUT, NULL, NULL, NULL},
    {"export", "copy the project of a workspace or a snapshot to a directory",
     "The directory must be new or empty. Modes, times, links and holes are kept.",
     {REF, {"path", TEXT, "DIR", false}}, {NULL}, 0, show_export, NULL, NULL},
    {"config", "show or set a workspace's defaults", "Forks inherit them.",
     {WORKSPACE},
     {run_options,
      OPTIONS({"checkpoint", TEXT, "TIME", "snapshot changes this often (default 60s; 0 for never)", 0},
              {"keep", NUMBER, "N", "keep the snapshots of this many steps (default 500)", 0},
              {"keep-for", TEXT, "TIME", "and for no longer than this (default 7d)", 0},
              {"reset", FLAG, NULL, "drop all earlier settings", 0})},
     0, show_config, NULL, NULL},
    {"gc", "expire old snapshots and give space back",
     "This also happens by itself. Labelled snapshots, and those that workspaces began as, stay.",
     {{0}},
     {OPTIONS({"older-than", TEXT, "AGE", "expire every other snapshot unused for this long", 0})},
     0, show_gc, NULL, NULL},
    {"df", "show what takes up space",
     "For each workspace: the size of its files, and what removing it would free.",
     {{0}}, {NULL}, 0, show_df, NULL, NULL},
    {"fsck", "verify everything in the store",
     "Exits with 1, and names the snapshots and paths, if something is damaged.",
     {{0}},
     {OPTIONS({"repair", FLAG, NULL, "first rebuild the index from the packs", 0})},
     0, show_fsck, status_of_check, NULL},
    {"doctor", "check that this machine can mount and sandbox",
     "Exits with 1, and names the cure, if it cannot.",
     {{0}}, {NULL}, 0, show_doctor, status_of_check, NULL},
    {"daemon", "start or stop the store's daemon, or ask after it",
     "Any other command starts it. Stopping it ends runs and unmounts; nothing is lost.",
     {{"action", TEXT, "start|stop|status", false}}, {NULL}, 0, show_daemon, NULL, request_daemon},
    {0},
};
/* clang-format on */
