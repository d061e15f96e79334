/* The tools on workspaces and their history. */
#include "client/mcp/bounds.h"
#include "client/mcp/tool.h"
#include "client/mcp/truncate.h"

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
    const char *second = json_string_value(json_array_get(words, 1)) ?: "";
    AUTO_BUF struct buf line = {0};
    size_t first = json_array_size(words) == 3 && strcmp(second, "-c") == 0 ? 2 : 0;
    for (size_t i = first; i < json_array_size(words); i++)
        TRY(buf_printf(&line, "%s%s", i > first ? " " : "",
                       json_string_value(json_array_get(words, i))));
    return json_array_size(words)
               ? json_put(entry, "command",
                          json_stringn_nocheck(buf_text(&line),
                                               text_prefix(buf_text(&line), COMMAND_SHOWN)))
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
                     json_stringn_nocheck(message, text_prefix(message, COMMAND_SHOWN))));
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
    {"stop", TAKES_FLAG, false, "End the workspace's live runs first"}, \
    {"restart", TAKES_FLAG, false, "End them, and start the background ones again afterwards"}

const struct tool history_tools[] = {
    {"workspaces",
     "List the workspaces. Call this first. Each is a private, writable copy of a project's "
     "directory (its origin), with dependencies, build outputs and .git.",
     PARAMETERS(PAGE_PARAMETER), TOOL_READS, list_workspaces},
    {"status",
     "Say where a workspace stands: the changes that it has yet to apply to the user's directory, "
     "those in the directory that it lacks (incoming; update brings them), and its live runs.",
     PARAMETERS(WORKSPACE_PARAMETER), TOOL_READS, show_status},
    {"fork",
     "Copy a workspace or a snapshot into a new workspace, in milliseconds whatever its size. "
     "Neither sees the other's later changes. Fork before each task or experiment.",
     PARAMETERS(REF_PARAMETER("What to copy"),
                {"name", TAKES_TEXT, true, "The new workspace's: letters, digits, _ . and -"},
                {"count", TAKES_COUNT, false, "Make NAME-1 to NAME-count"}),
     0, fork_workspace},
    {"remove", "Remove a fork that you made and no longer need. Forking the snapshot in the result "
     "brings it back, for as long as automatic snapshots last.",
     PARAMETERS(WORKSPACE_PARAMETER), TOOL_DESTROYS, remove_workspace},
    {"snapshot",
     "Keep a workspace's present state, to restore, fork or diff later. Every run already has "
     "snapshots: r17@before and r17@after.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"label", TAKES_TEXT, false, "Names it WS@LABEL"},
                {"message", TAKES_TEXT, false, "A note for the log"},
                {"force", TAKES_FLAG, false, "Move the label if it is taken"}),
     0, pass_on},
    {"log", "List a workspace's live runs, and its runs, edits and snapshots, newest first.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"paths", TAKES_TEXTS, false, "Only the steps that changed these"}, PAGE_PARAMETER),
     TOOL_READS, show_log},
    {"restore",
     "Make a workspace exactly what a snapshot is, with ignored files, .git and the home. What is "
     "replaced is kept as `previous`, and undo brings it back.",
     PARAMETERS(WORKSPACE_PARAMETER, REF_PARAMETER("Where to go back to"),
                {"paths", TAKES_TEXTS, false, "Only these files or directories"},
                LIVE_RUN_PARAMETERS),
     0, go_back},
    {"undo",
     "Take back your latest run, write, edit, restore, merge or update that changed something, "
     "even rm -rf, and nobody else's work. "
     "Call it again to go further back, as when `changed` is 0: that run wrote only "
     "outside the project.",
     PARAMETERS(WORKSPACE_PARAMETER,
                {"step", TAKES_TEXT, false, "This step instead, as log gives it: its run or snapshot"},
                {"force", TAKES_FLAG, false, "Also if another writer changed the same files"},
                LIVE_RUN_PARAMETERS),
     0, go_back},
    {0},
};
/* clang-format on */
