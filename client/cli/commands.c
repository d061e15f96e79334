/* The commands on workspaces and their files. */
#include "client/cli/commands.h"
#include "client/cli/show_log.h"

/* clang-format off */
static const struct option_spec rewind_options[] = {
    {"stop", FLAG, NULL, "end the workspace's live runs first", 0},
    {"restart", FLAG, NULL, "end them, and start the detached ones again afterwards", 0},
    {"live", FLAG, NULL, "go ahead under live runs", 0},
    {0},
};

static const struct command workspace_commands[] = {
    {"init", "import a directory or a container image as a new workspace",
     "Takes everything, .git and ignored files too. The directory is only read.\n"
     "IMAGE is oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:TAG] or rootfs:DIR.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"name", TEXT, "WS", "the workspace's name (default: the directory's)", 0},
              {"exclude", LIST, "GLOB", "leave out what matches, as in .gitignore", 0},
              {"home", LIST, "HOSTPATH", "copy this from your home to the workspace's", 0},
              {"image", TEXT, "IMAGE", "run in this image, whose files become part of the workspace", 0},
              {"project", TEXT, "/PATH", "where the project is in the image", 0},
              {"max-size", TEXT, "SIZE", "what the image may expand to (default 4G, plus 100 times its size)", 0})},
     SENDS_ENVIRONMENT, show_init, NULL, NULL},
    {"fork", "make new workspaces from a workspace or a snapshot",
     "A fork shares all its data with its source, and sees no later change there.",
     {REF, {"names", LIST, "NAME", false}},
     {OPTIONS({"count", NUMBER, "N", "make NAME-1 to NAME-N", 0})},
     0, show_fork, NULL, NULL},
    {"snapshot", "keep a workspace's present state",
     "Prints the snapshot's @ID. With a label it is also WS@LABEL.",
     {WORKSPACE, {"label", TEXT, "LABEL", true}},
     {OPTIONS({"message", TEXT, "TEXT", "a note for the log", 'm'},
              {"force", FLAG, NULL, "move the label if it is taken", 'f'})},
     0, show_snapshot, NULL, NULL},
    {"restore", "take a workspace, or some paths of it, back to a snapshot",
     "What is replaced is snapshotted first, so undo brings it back.",
     {WORKSPACE, REF}, {rewind_options},
     TAKES_PATHS, show_rewind, status_of_rewind, NULL},
    {"undo", "take back the latest run, restore, merge, update or edit that changed something",
     "Reverts that step's own changes alone. Repeat it to go further back.",
     {WORKSPACE},
     {rewind_options,
      OPTIONS({"step", TEXT, "RUN", "take back this run, or the step that made this @ID", 0},
              {"force", FLAG, NULL, "also if another writer changed the same files", 'f'})},
     0, show_rewind, status_of_rewind, NULL},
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
    {"rm", "remove workspaces or snapshots",
     "A workspace's last state stays as long as automatic snapshots, or until you run gc.",
     {{"targets", LIST, "WS|@ID", false}},
     {OPTIONS({"force", FLAG, NULL, "end their runs, and cut off whoever is using them", 'f'},
              {"discard", FLAG, NULL, "keep their last states for an hour at most", 0})},
     0, show_rm, NULL, NULL},
    {"cat", "print a file of a workspace or a snapshot",
     "PATH is relative to the project, or starts with home:, tmp: or root:.",
     {REF, PATH}, {NULL}, CAPTURES, NULL, NULL, NULL},
    {"put", "write standard input to a file of a workspace",
     "Makes missing directories. The file changes all at once, when the input ends.",
     {WORKSPACE, PATH}, {NULL}, READS_INPUT, NULL, NULL, NULL},
    {"export", "copy the project of a workspace or a snapshot to a directory or an archive",
     "A directory must be new or empty, and an archive new.\n"
     "Modes, times, links and holes are kept.",
     {REF, {"path", TEXT, "DIR|FILE.tar|FILE.tar.zst", false}}, {NULL}, 0, show_export, NULL, NULL},
    {0},
};
/* clang-format on */

const struct command *command_at(size_t index)
{
    static const struct command *const groups[] = {workspace_commands, run_commands,
                                                   landing_commands,   remote_commands,
                                                   store_commands,     agent_commands};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct command *command = groups[i]; command->name; command++)
            if (index-- == 0)
                return command;
    return NULL;
}
