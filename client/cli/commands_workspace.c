/* The commands on workspaces and their files. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
static const struct option_spec rewind_options[] = {
    {"stop", FLAG, NULL, "end the workspace's live runs first", 0},
    {"restart", FLAG, NULL, "end them, and start the detached ones again afterwards", 0},
    {"live", FLAG, NULL, "go ahead under live runs", 0},
    {0},
};

const struct command workspace_commands[] = {
    {"init", "import a directory or a container image as a new workspace",
     "Takes everything, .git and ignored files too, and from then on checkpoints the directory.\n"
     "IMAGE is docker://NAME, oci:DIR[:TAG], oci-archive:FILE[:TAG], docker-archive:FILE[:TAG]\n"
     "or rootfs:DIR.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"name", TEXT, "WS", "the workspace's name (default: the directory's)", 0},
              {"exclude", LIST, "GLOB", "leave out what matches, as in .gitignore", 0},
              {"no-track", FLAG, NULL, "do not checkpoint the directory as it changes", 0},
              {"home", LIST, "HOSTPATH", "copy this from your home to the workspace's", 0},
              {"image", TEXT, "IMAGE", "run in this image, whose files become part of the workspace", 0},
              {"dockerfile", TEXT, "FILE", "build this, and run in the image", 0},
              {"context", TEXT, "DIR", "what the build copies from (default: FILE's directory)", 0},
              {"build-arg", LIST, "NAME[=VALUE]", "set an ARG of the Dockerfile", 0},
              {"target", TEXT, "STAGE", "build up to this stage", 0},
              {"no-cache", FLAG, NULL, "run every step of the build again", 0},
              {"project", TEXT, "/PATH", "where the project is in the image", 0},
              {"max-size", TEXT, "SIZE", "what the image may expand to (default 4G, plus 100 times its size)", 0})},
     SENDS_ENVIRONMENT, .show = show_init, .perform = request_init},
    {"fork", "make new workspaces from a workspace or a snapshot",
     "A fork shares all its data with its source, and sees no later change there.",
     {REF, {"names", LIST, "NAME", false}},
     {OPTIONS({"count", NUMBER, "N", "make NAME-1 to NAME-N", 0})},
     IMPORTS, .show = show_fork},
    {"snapshot", "keep a workspace's present state",
     "Prints the snapshot's @ID. With a label it is also WS@LABEL.",
     {WORKSPACE, {"label", TEXT, "LABEL", true}},
     {OPTIONS({"message", TEXT, "TEXT", "a note for the log", 'm'},
              {"force", FLAG, NULL, "move the label if it is taken", 'f'})},
     IMPORTS | TAKES_ORIGIN, .show = show_snapshot},
    {"restore", "take a workspace or your directory, or some paths, back to a snapshot",
     "What is replaced is snapshotted first, so undo brings it back.\n"
     "WS.origin is your directory itself, and . is both the directory and its workspace.",
     {WORKSPACE, REF}, {rewind_options},
     TAKES_PATHS | MAY_STOP_PART_WAY | TAKES_ORIGIN, .show = show_rewind, .status = status_of_rewind},
    {"undo", "take back the latest run, restore, merge, update or edit that changed something",
     "Reverts that step's own changes alone. Repeat it to go further back.",
     {WORKSPACE},
     {rewind_options,
      OPTIONS({"step", TEXT, "RUN", "take back this run, or the step that made this @ID", 0},
              {"force", FLAG, NULL, "also if another writer changed the same files", 'f'})},
     MAY_STOP_PART_WAY | TAKES_ORIGIN, .show = show_rewind, .status = status_of_rewind},
    {"mount", "show a workspace's project on the host",
     "Prints the path. It stays mounted until unmount, across restarts of the daemon.",
     {WORKSPACE, {"path", TEXT, "EMPTYDIR", true}},
     {OPTIONS({"allow-other", FLAG, NULL, "let other users in, as file modes permit", 0})},
     .show = show_mount},
    {"unmount", "take a workspace off the host", "Its files stay in the store.",
     {WORKSPACE},
     {OPTIONS({"force", FLAG, NULL, "end its runs, and cut off whoever is using it", 'f'})},
     .traits = 0},
    {"rm", "remove workspaces or snapshots",
     "A workspace's last state stays as long as automatic snapshots, or until you run gc.",
     {{"targets", LIST, "WS|@ID", false}},
     {OPTIONS({"force", FLAG, NULL, "end their runs, and cut off whoever is using them", 'f'},
              {"discard", FLAG, NULL, "keep their last states for an hour at most", 0})},
     .show = show_rm},
    {"cat", "print a file of a workspace or a snapshot",
     "PATH is relative to the project, or starts with home:, tmp: or root:.",
     {REF, PATH}, {NULL}, .traits = CAPTURES},
    {"put", "write standard input to a file of a workspace",
     "Makes missing directories. The file changes all at once, when the input ends.",
     {WORKSPACE, PATH}, {NULL}, .traits = READS_INPUT},
    {"export", "copy the project of a workspace or a snapshot to a directory or an archive",
     "A directory must be new or empty, and an archive new.\n"
     "Modes, times, links and holes are kept.",
     {REF, {"path", TEXT, "DIR|FILE.tar|FILE.tar.zst", false}}, {NULL}, .show = show_export},
    {0},
};
/* clang-format on */
