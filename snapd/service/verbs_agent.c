/* The verbs that only programs use: the MCP server, the hook, explore and bisect. */
#include "snapd/directory/directory.h"
#include "snapd/files/browse.h"
#include "snapd/files/search.h"
#include "snapd/service/dot.h"
#include "snapd/service/verbs.h"
#include "snapd/workspace/notes.h"
#include "snapd/workspace/timeline.h"

static int handle_list(struct call *call)
{
    struct optional_number depth = integer(call, "depth");
    return browse(&call->caller, text(call, "ref"), text(call, "path") ?: ".",
                  depth.is_set ? depth.value : 1, flag(call, "skip_ignored"), &call->result);
}

static int handle_search(struct call *call)
{
    struct search_request request = {
        text(call, "ref"),     text(call, "path") ?: ".", text(call, "pattern"), text(call, "glob"),
        flag(call, "literal"), flag(call, "ignore_case"), flag(call, "all"),     PROGRESS_OF(call)};
    return search_files(&call->caller, &request, &call->result);
}

static int report_step(struct call *call, const struct workspace *workspace, bool added)
{
    call->result = json_pack("{s:s, s:o, s:b}", "workspace", workspace->record.name, "snapshot",
                             id_as_ref(workspace->record.current), "added", added);
    return 0;
}

static int handle_edited(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    struct id root;
    if (TRY(dot_classify(call, "workspace", &root)) != NAMES_WORKSPACE)
        return directory_note_edit(&call->caller, root, text(call, "message"), PROGRESS_OF(call),
                                   &call->result);
    TRY(open_workspace(call, &workspace));
    if (!text(call, "message"))
        return report_step(call, workspace, false);
    int added = note_edit(workspace, text(call, "message"), call->caller.error);
    return added < 0 ? added : report_step(call, workspace, added);
}

static int handle_exploring(struct call *call)
{
    struct phrase name;
    TRY(note_exploration_name(call->caller.daemon, &name));
    call->result = json_pack("{s:s}", "name", name.text);
    return 0;
}

static int handle_explored(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(open_workspace(call, &workspace));
    TRY(note_exploration(workspace, text(call, "message"), text(call, "account"),
                         call->caller.error));
    return report_step(call, workspace, true);
}

static int handle_timeline(struct call *call)
{
    TRY(dot_prepare_history(call, "of", "since"));
    TRY(timeline_list(&call->caller, text(call, "of"), text(call, "since"), &call->result));
    return json_put(call->result, "cwd", json_bytes(text(call, "cwd")));
}

static int handle_locate(struct call *call)
{
    return dot_describe(call, "workspace");
}

const struct verb agent_verbs[] = {
    {"locate", handle_locate, "workspace:S"},
    {"list", handle_list, "ref:S path:s depth:i skip_ignored:b"},
    {"search", handle_search, "ref:S pattern:S path:s glob:s literal:b ignore_case:b all:b"},
    {"edited", handle_edited, "workspace:S message:s"},
    {"exploring", handle_exploring, ""},
    {"explored", handle_explored, "workspace:S message:S account:S"},
    {"timeline", handle_timeline, "of:S since:s"},
    {0},
};
