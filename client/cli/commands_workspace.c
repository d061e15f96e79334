/* The commands on workspaces and their files. */
#include "client/cli/command_tables.h"
#include "client/cli/request.h"
#include "client/cli/show.h"

/* clang-format off */
static const struct option_spec rewind_options[] = {
    {"stop", FLAG, NULL, "stop the workspace's live runs first", 0},
    {"restart", FLAG, NULL, "stop live runs first, and restart the detached ones afterwards", 0},
    {"live", FLAG, NULL, "leave live runs running", 0},
    {0},
};

const struct command workspace_commands[] = {
    {"init", "import a directory or a container image as a new workspace",
     "Imports everything, including .git and ignored files, and then checkpoints the directory\n"
     "as you edit it. IMAGE is docker://NAME, oci:DIR[:TAG], oci-archive:FILE[:TAG],\n"
     "docker-archive:FILE[:TAG] or rootfs:DIR.",
     {{"path", TEXT, "DIR", true}},
     {OPTIONS({"name", TEXT, "WS", "the workspace's name (default: the directory's)", 0},
              {"exclude", LIST, "GLOB", "skip paths that match, as in .gitignore", 0},
              {"no-track", FLAG, NULL, "do not checkpoint the directory as it changes", 0},
              {"home", LIST, "HOSTPATH", "copy this path from your home to the workspace's home", 0},
              {"image", TEXT, "IMAGE", "run in this image, whose files become part of the workspace", 0},
              {"dockerfile", TEXT, "FILE", "build this Dockerfile, and run in its image", 0},
              {"context", TEXT, "DIR", "the build context (default: FILE's directory)", 0},
              {"build-arg", LIST, "NAME[=VALUE]", "set an ARG of the Dockerfile", 0},
              {"target", TEXT, "STAGE", "build up to this stage", 0},
              {"no-cache", FLAG, NULL, "run every step of the build again", 0},
              {"no-image", FLAG, NULL, "ignore the image that snapfs.yaml or devcontainer.json names", 0},
              {"project", TEXT, "/PATH", "where the project is in the image", 0},
              {"max-size", TEXT, "SIZE", "limit the unpacked image (default: 4G plus 100 times its size)", 0})},
     SENDS_ENVIRONMENT, .show = show_init, .perform = request_init},
    {"fork", "create workspaces from a workspace or a snapshot",
     "A fork shares its data with the source, so it is instant at any size. Later changes to\n"
     "either one do not affect the other.",
     {REF, {"names", LIST, "NAME", false}},
     {OPTIONS({"count", NUMBER, "N", "create N forks, named NAME-1 to NAME-N", 0})},
     IMPORTS, .show = show_fork},
    {"snapshot", "save a workspace's current state",
     "Prints the snapshot's @ID. With a label, you can also refer to it as WS@LABEL.",
     {WORKSPACE, {"label", TEXT, "LABEL", true}},
     {OPTIONS({"message", TEXT, "TEXT", "a note for the log", 'm'},
              {"force", FLAG, NULL, "move the label if it already exists", 'f'})},
     IMPORTS | TAKES_ORIGIN, .show = show_snapshot},
    {"restore", "roll a workspace, your directory, or some paths back to a snapshot",
     "Saves the current state first, so undo reverses a restore. WS.origin names your\n"
     "directory itself, and . names both the directory and its workspace.",
     {WORKSPACE, REF}, {rewind_options},
     TAKES_PATHS | MAY_STOP_PART_WAY | TAKES_ORIGIN, .show = show_rewind, .status = status_of_rewind},
    {"undo", "revert the latest run, restore, merge, update or edit",
     "Reverts only the changes that this step made, and skips steps that changed nothing.\n"
     "Repeat it to go further back.",
     {WORKSPACE},
     {rewind_options,
      OPTIONS({"step", TEXT, "RUN", "revert this run, or the step that made this @ID", 0},
              {"force", FLAG, NULL, "revert even if another writer changed the same files", 'f'})},
     MAY_STOP_PART_WAY | TAKES_ORIGIN, .show = show_rewind, .status = status_of_rewind},
    {"mount", "mount a workspace's project on the host",
     "Prints the mount point. The workspace stays mounted until you unmount it, even if the\n"
     "daemon restarts.",
     {WORKSPACE, {"path", TEXT, "EMPTYDIR", true}},
     {OPTIONS({"allow-other", FLAG, NULL, "give other users access, subject to file modes", 0})},
     .show = show_mount},
    {"unmount", "unmount a workspace",
     "Its files stay in the store.",
     {WORKSPACE},
     {OPTIONS({"force", FLAG, NULL, "stop its runs, and unmount even if it is busy", 'f'})},
     .traits = 0},
    {"rm", "remove workspaces or snapshots",
     "A removed workspace can be brought back from its last snapshot, until that expires or\n"
     "you run gc.",
     {{"targets", LIST, "WS|@ID", false}},
     {OPTIONS({"force", FLAG, NULL, "stop their runs, and remove them even if they are busy", 'f'},
              {"discard", FLAG, NULL, "keep their last snapshots for an hour at most", 0})},
     .show = show_rm},
    {"cat", "print a file from a workspace or a snapshot",
     "PATH is relative to the project, or starts with home:, tmp: or root:.",
     {REF, PATH}, {NULL}, .traits = CAPTURES},
    {"put", "write standard input to a file in a workspace",
     "Creates missing directories. The file is replaced atomically when the input ends.",
     {WORKSPACE, PATH}, {NULL}, .traits = READS_INPUT},
    {"export", "copy a workspace's or snapshot's project to a directory or an archive",
     "The directory must be new or empty, and the archive must be new. Modes, times, links and\n"
     "sparse files are preserved.",
     {REF, {"path", TEXT, "DIR|FILE.tar|FILE.tar.zst", false}}, {NULL}, .show = show_export},
    {0},
};
/* clang-format on */
