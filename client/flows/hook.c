/*
 * A worktree is a mounted fork of the directory itself, so it starts as that is now, and its diff
 * holds the agent's work alone.
 */
#include "client/flows/hook.h"

#include "client/flows/project.h"
#include "client/flows/ref.h"
#include "client/flows/tool_calls.h"

/* One that an earlier call made is used again, as Claude Code does with its own worktrees. */
static int ensure_fork(const char *parent, const char *origin, json_t *name, json_t **answer)
{
    int r = call_verb(answer, "fork", "{s:s, s:[O]}", "ref", parent, "names", name);
    if (!failed_with(*answer, "exists"))
        return r;
    AUTO_JSON json_t *rows = NULL;
    TRY(project_list(&rows, answer));
    const json_t *row = row_with(rows, "name", json_string_value(name));
    if (text_is(row, "parent", parent) && text_is(row, "origin", origin))
        return 0;
    return refuse(answer, -EEXIST, "name the worktree differently, or remove that workspace",
                  "the workspace %s exists, and is not a fork of %s", json_string_value(name),
                  parent);
}

static int fork_and_mount(const char *parent, const char *origin, json_t *name, json_t **answer)
{
    AUTO_JSON json_t *owned = name;
    TRY(ensure_fork(parent, origin, owned, answer));
    return call_verb(answer, "mount", "{s:s}", "workspace", json_string_value(owned));
}

static int fork_origin(const char *origin, const char *worktree, json_t **answer)
{
    AUTO_CLOSE __attribute__((unused)) int lock = project_lock(origin);
    TRY(project_open(origin, NULL, answer));
    AUTO_JSON json_t *project = STEAL(*answer);
    const char *root = json_text(project, "name");
    AUTO_JSON json_t *directory = json_sprintf("%s" ORIGIN_SUFFIX, root);
    return directory ? fork_and_mount(json_string_value(directory), origin,
                                      project_name(root, worktree), answer)
                     : -ENOMEM;
}

static int create_worktree(const json_t *input, json_t **answer)
{
    const char *worktree = json_text(input, "name"), *given = json_text(input, "cwd") ?: ".";
    if (!worktree || !*worktree)
        return refuse(answer, -EINVAL, "", "the WorktreeCreate event has no \"name\"");
    AUTO_FREE char *directory = realpath(given, NULL);
    if (!directory)
        return refuse(answer, last_error(), "", "cannot find %s: %s", given, strerror(errno));
    AUTO_JSON json_t *rows = NULL;
    TRY(project_list(&rows, answer));
    const json_t *outer = project_mounted_at(rows, directory);
    if (outer)
        return fork_and_mount(json_text(outer, "name"), json_text(outer, "origin"),
                              project_name(json_text(outer, "name"), worktree), answer);
    AUTO_BUF struct buf top = {0};
    int found = TRY(project_find_top(rows, directory, &top));
    return fork_origin(found ? top.data : directory, worktree, answer);
}

/* Takes over the reference to `request`. An error counts as a change. */
static bool finds_changes(json_t *request)
{
    AUTO_JSON json_t *answer = NULL;
    if (call_daemon(request, NULL, &answer) < 0)
        return true;
    return json_number(answer, "changed") || json_array_size(json_object_get(answer, "conflicts"));
}

/* Refs may be loose, packed or in a reftable, and a submodule has its own. */
static bool holds_refs(const char *path)
{
    return strstr(path, "/refs/") || strstr(path, "/reftable/") ||
           ends_with(path, "/packed-refs") || ends_with(path, "/HEAD");
}

static bool has_moved_refs(const char *name)
{
    AUTO_JSON json_t *answer = NULL;
    call_verb(&answer, "list", "{s:s, s:s, s:i}", "ref", name, "path", ".git", "depth", 0);
    if (failed_with(answer, "not_found"))
        return false;
    json_t *diff = request_changes_since_base(name);
    json_put(diff, "paths", json_pack("[s]", ".git"));
    if (call_daemon(diff, NULL, &answer) < 0)
        return true;
    JSON_EACH (change, json_object_get(answer, "changes"))
        if (holds_refs(json_text(change, "path") ?: ""))
            return true;
    return json_flag(answer, "truncated");
}

/* A snapshot that the user took may hold work that the files have lost. */
static bool has_snapshots(const char *name)
{
    AUTO_JSON json_t *log = NULL;
    return call_verb(&log, "log", "{s:s}", "workspace", name) < 0 ||
           row_with(json_object_get(log, "entries"), "kind", "snapshot");
}

static bool is_unapplied(const char *name)
{
    return finds_changes(request_changes_since_base(name)) &&
           finds_changes(json_pack("{s:s, s:s, s:b, s:o}", "verb", "apply", "ref", name, "dry_run",
                                   true, "environment", own_environment()));
}

/*
 * Claude Code removes a worktree without asking if git finds it clean, but a fork has its own
 * commits.
 */
static bool holds_work(const char *name)
{
    return has_snapshots(name) || has_moved_refs(name) || is_unapplied(name);
}

/* By force, since Claude Code itself may still be in the directory. */
static int remove_worktree(const json_t *input, json_t **answer)
{
    const char *given = json_text(input, "worktree_path");
    if (!given)
        return refuse(answer, -EINVAL, "", "the WorktreeRemove event has no \"worktree_path\"");
    AUTO_JSON json_t *rows = NULL;
    TRY(project_list(&rows, answer));
    AUTO_FREE char *path = realpath(given, NULL);
    if (!path && errno == ENOENT)
        return 0;
    const json_t *row = row_with(rows, "mount", path);
    const char *name = json_text(row, "name");
    if (!row)
        return refuse(answer, -EINVAL, "it was left as it is", "no workspace is mounted at %s",
                      given);
    TRY(call_verb(answer, "unmount", "{s:s, s:b}", "workspace", name, "force", true));
    AUTO_JSON json_t *removal = NULL;
    bool removed = json_text(row, "parent") && !holds_work(name) &&
                   call_verb(&removal, "rm", "{s:[s]}", "targets", name) == 0;
    const json_t *last = json_array_get(json_object_get(removal, "removed"), 0);
    TRY(last ? json_put(*answer, "snapshot", json_bytes(json_text(last, "snapshot"))) : 0);
    return json_put(*answer, "removed", json_boolean(removed));
}

int hook_serve(const json_t *input, json_t **answer)
{
    const char *event = json_text(input, "hook_event_name");
    if (!event)
        return refuse(answer, -EINVAL, "Claude Code runs this command; see docs/agents.md",
                      "the input has no \"hook_event_name\"");
    if (strcmp(event, "WorktreeCreate") == 0)
        TRY(create_worktree(input, answer));
    else if (strcmp(event, "WorktreeRemove") == 0)
        TRY(remove_worktree(input, answer));
    else if (strcmp(event, "PreToolUse") == 0 || strcmp(event, "PostToolUse") == 0 ||
             strcmp(event, "PostToolUseFailure") == 0)
        TRY(tool_call_note(input, answer));
    AUTO_JSON json_t *last = STEAL(*answer);
    *answer = FIELDS_OF(last, "workspace", "path", "snapshot", "added", "removed");
    return json_put(*answer, "event", json_string(event));
}
