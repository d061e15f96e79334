/* The tools on workspaces and their history. */
#include "client/flows/command_line.h"
#include "client/flows/ref.h"
#include "client/mcp/bounds.h"
#include "client/mcp/tool.h"
#include "client/mcp/truncate.h"
#include "fs/base/utf8.h"

enum {
    COMMAND_SHOWN = 200
};

static int pass_on(struct tool_call *call)
{
    return tool_request(call, call->tool->name, json_copy(call->arguments));
}

static int list_workspaces(struct tool_call *call)
{
    const char *origin;
    TRY(bounds_origin(call, &origin));
    TRY(tool_request(call, "ls",
                     tool_with_environment(call, json_pack("{s:b}", "standing", true))));
    AUTO_JSON json_t *rows = json_array();
    JSON_EACH (row, json_object_get(call->answer, "workspaces"))
        if (!origin || text_is(row, "origin", origin))
            TRY(json_push(rows, FIELDS_OF(row, "name", "origin", "parent", "snapshot", "mount",
                                          "created", "unapplied", "runs")));
    return json_put(call->answer, "workspaces", STEAL(rows))
               ?: truncate_list_page(call, "workspaces");
}

static int fork_workspace(struct tool_call *call)
{
    json_t *fields = FIELDS_OF(call->arguments, "ref", "count");
    json_put(fields, "names", json_pack("[s]", argument(call, "name")));
    return tool_request(call, "fork", fields)
               ?: truncate_list(call->answer, "workspaces", call->settings->budget);
}

static int remove_workspace(struct tool_call *call)
{
    const char *name = argument(call, "workspace");
    TRY(tool_request(call, "ls", json_object()));
    const json_t *row = row_with(json_object_get(call->answer, "workspaces"), "name", name);
    if (json_text(row, "mount"))
        return refuse(&call->answer, -EBUSY, "leave it to them", "the user has %s mounted", name);
    if (!json_text(row, "parent"))
        return refuse(&call->answer, -EINVAL, "the workspaces tool shows a parent for each fork",
                      "%s is not a fork, and only forks can be removed", name);
    return tool_request(call, "rm", json_pack("{s:[s]}", "targets", name));
}

/* A command that this server ran is shown as the model wrote it. */
static int add_command(const json_t *words, json_t *entry)
{
    AUTO_BUF struct buf line = {0};
    TRY(command_line_brief(words, &line));
    return json_array_size(words)
               ? json_put(entry, "command",
                          json_stringn_nocheck(buf_text(&line),
                                               utf8_prefix(buf_text(&line), COMMAND_SHOWN)))
               : 0;
}

static int add_briefly(json_t *list, const json_t *step)
{
    json_t *entry = FIELDS_OF(step, "kind", "time", "snapshot", "label", "from", "undone", "run",
                              "reason", "exit", "changed", "changed_home", "published");
    const char *message = json_text(step, "message");
    TRY(json_push(list, entry));
    if (message)
        TRY(json_put(entry, "message",
                     json_stringn_nocheck(message, utf8_prefix(message, COMMAND_SHOWN))));
    return add_command(json_object_get(step, "command"), entry);
}

static int show_log(struct tool_call *call)
{
    AUTO_JSON json_t *entries = json_array(), *running = json_array();
    if (!ref_is_of_origin(argument(call, "workspace")))
        TRY(tool_request(call, "ps", FIELDS_OF(call->arguments, "workspace")));
    JSON_EACH (step, json_object_get(call->answer, "runs"))
        TRY(add_briefly(running, step));
    TRY(tool_request(call, "log", FIELDS_OF(call->arguments, "workspace", "paths")));
    JSON_EACH (step, json_object_get(call->answer, "entries"))
        TRY(add_briefly(entries, step));
    TRY(tool_answer(call, json_pack("{s:O, s:O}", "running", running, "entries", entries)));
    return truncate_list(call->answer, "running", call->settings->budget / 4)
               ?: truncate_list_page(call, "entries");
}

static int show_status(struct tool_call *call)
{
    static const char *const lists[] = {"changes", "conflicts", "incoming", "runs", "services"};
    AUTO_JSON json_t *runs = json_array();
    TRY(tool_request(call, "standing", tool_with_environment(call, json_copy(call->arguments))));
    JSON_EACH (run, json_object_get(call->answer, "runs"))
        TRY(add_briefly(runs, run));
    TRY(json_put(call->answer, "runs", STEAL(runs)));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        TRY(truncate_list(call->answer, lists[i], call->settings->budget / COUNT_OF(lists)));
    return 0;
}

static int go_back(struct tool_call *call)
{
    TRY(bounds_check_rewind(call) ?: pass_on(call));
    return add_command(json_object_get(call->answer, "command"), call->answer);
}

/* clang-format off */
#define LIVE_RUN_PARAMETERS \
    {"stop", TAKES_FLAG, false, "Stop the workspace's live runs first"}, \
    {"restart", TAKES_FLAG, false, "Stop live runs, and restart the background ones afterwards"}

const struct tool history_tools[] = {
    {"workspaces",
     "List the workspaces. Call this first. A workspace is a private, writable copy of a "
     "project's directory (its origin), including dependencies, build outputs and .git.",
     PARAMETERS(PAGE_PARAMETER), TOOL_READS, list_workspaces},
    {"status",
     "Show a workspace's status: the changes that are not yet applied to the user's directory, "
     "the user's changes that the workspace lacks (incoming), and its live runs. Call update to "
     "merge the incoming changes.",
     PARAMETERS(WORKSPACE_PARAMETER), TOOL_READS, show_status},
    {"fork",
     "Create a new workspace as a copy of a workspace or a snapshot. This takes milliseconds at "
     "any size. Later changes to one do not affect the other. Fork before each task or "
     "experiment.",
     PARAMETERS(REF_PARAMETER("The workspace or snapshot to copy"),
                {"name", TAKES_TEXT, true, "The new workspace's name: letters, digits, _ . and -"},
                {"count", TAKES_COUNT, false,
                 "Create this many forks, named NAME-1, NAME-2 and so on"}),
     0, fork_workspace},
    {"remove",
     "Remove a fork that you created and no longer need. Returns its last snapshot. Until that "
     "snapshot expires, you can fork it to bring the workspace back.",
     PARAMETERS(WORKSPACE_PARAMETER), TOOL_DESTROYS, remove_workspace},
    {"snapshot",
     "Save a workspace's current state, so that you can restore, fork or diff it later. Every "
     "run already has two snapshots, such as r17@before and r17@after.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"label", TAKES_TEXT, false, "Lets you refer to the snapshot as WS@LABEL"},
                {"message", TAKES_TEXT, false, "A note for the log"},
                {"force", TAKES_FLAG, false, "Move the label if it already exists"}),
     0, pass_on},
    {"log",
     "List a workspace's live runs, and its history of runs, edits and snapshots, newest first.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"paths", TAKES_TEXTS, false, "List only the steps that changed these paths"},
                PAGE_PARAMETER),
     TOOL_READS, show_log},
    {"restore",
     "Roll a workspace back to a snapshot, including ignored files, .git and the home. Saves "
     "the current state first and returns it as `previous`. undo reverts a restore.",
     PARAMETERS(WORKSPACE_PARAMETER, REF_PARAMETER("The snapshot to restore"),
                {"paths", TAKES_TEXTS, false, "Restore only these files or directories"},
                LIVE_RUN_PARAMETERS),
     0, go_back},
    {"undo",
     "Revert your latest run, write, edit, restore, merge or update that changed something, "
     "even rm -rf. Keeps everyone else's changes. Call it again to go further back. If "
     "`changed` is 0, the reverted run had written only outside the project, so you may need "
     "another undo.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"step", TAKES_TEXT, false,
                 "Revert this step instead: its run or snapshot, as shown by log"},
                {"force", TAKES_FLAG, false,
                 "Revert even if another writer changed the same files"},
                LIVE_RUN_PARAMETERS),
     0, go_back},
    {0},
};
/* clang-format on */
