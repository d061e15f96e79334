#include "snapd/service/dot.h"

#include "snapd/directory/directory.h"
#include "snapd/directory/tracker.h"
#include "snapd/service/verbs.h"

/* These read or change files, and so would be wrong on stale ones. */
static const char *const strict_verbs[] = {"run",    "shell",  "fork",   "replay", "merge",
                                           "export", "push",   "cat",    "list",   "search",
                                           "put",    "patch",  "mount",  "up",     "agent_forks",
                                           "mkdir",  "remove", "rename", NULL};

/* These deal with the directory themselves, or with no files. Any other verb syncs if it can. */
static const char *const exempt_verbs[] = {"snapshot", "restore", "undo",   "update",  "edited",
                                           "config",   "stop",    "ps",     "unmount", "locate",
                                           "down",     "explore", "bisect", NULL};

static bool is_among(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

int dot_classify(const struct call *call, const char *field, struct id *root)
{
    const char *name = text(call, field) ?: "";
    if (workspace_find_in_origin(&call->caller, name, root))
        return NAMES_BOTH;
    if (!name_stem_length(name) || strchr(name, '@'))
        return NAMES_WORKSPACE;
    AUTO_RECORD struct workspace_record history = {0};
    TRY(workspace_find(&call->caller, name, root));
    TRY(record_load(call->caller.daemon->store, *root, &history));
    *root = history.root;
    return NAMES_DIRECTORY;
}

static int dot_expand(struct call *call, const char *field)
{
    AUTO_BUF struct buf ref = {0};
    TRY(ref_expand_dot(&call->caller, text(call, field) ?: "", &ref));
    return ref.length ? json_put(call->request, field, json_bytes(ref.data)) : 0;
}

static int start_in_subdirectory(struct call *call, struct id root)
{
    if (call->caller.dot)
        return 0;
    AUTO_RECORD struct workspace_record record = {0};
    TRY(record_load(call->caller.daemon->store, root, &record));
    AUTO_BUF struct buf below = {0};
    TRY(buf_printf(&below, ".%s", call->caller.directory + strlen(record.origin)));
    return below.length > 1 && !text(call, "cwd")
               ? json_put(call->request, "cwd", json_bytes(below.data))
               : 0;
}

static int refresh(struct call *call, const char *verb, const char *field)
{
    struct id root;
    int named = TRY(dot_classify(call, field, &root));
    if (named == NAMES_WORKSPACE)
        return 0;
    bool strict = is_among(strict_verbs, verb) || text(call, "other");
    TRY(directory_refresh(&call->caller, root, named == NAMES_BOTH,
                          strict ? FRESH_OR_FAIL : FRESH_IF_POSSIBLE, PROGRESS_OF(call)));
    if (named == NAMES_BOTH && strcmp(verb, "agent_forks") == 0)
        return start_in_subdirectory(call, root);
    if (named == NAMES_BOTH && strcmp(verb, "up") == 0)
        return tracker_expect_follower(&call->caller, root);
    return named == NAMES_BOTH && is_among(STRING_LIST("run", "shell"), verb)
               ? start_in_subdirectory(call, root) ?: tracker_expect_follower(&call->caller, root)
               : 0;
}

/* Puts `WS.origin` in place of the "." that starts the ref in a field. */
static int expand_to_directory(struct call *call, const char *field, struct id root)
{
    const char *ref = text(call, field) ?: "";
    AUTO_RECORD struct workspace_record record = {0};
    AUTO_BUF struct buf expanded = {0};
    if (strcmp(ref, ".") != 0 && !starts_with(ref, ".@"))
        return 0;
    TRY(record_load(call->caller.daemon->store, root, &record));
    TRY(buf_printf(&expanded, "%s" DIRECTORY_SUFFIX "%s", record.name, ref + 1));
    return json_put(call->request, field, json_bytes(expanded.data));
}

int dot_prepare_history(struct call *call, const char *field, const char *ref_field)
{
    struct id root;
    if (TRY(dot_classify(call, field, &root)) == NAMES_BOTH) {
        TRY(start_in_subdirectory(call, root));
        TRY(expand_to_directory(call, field, root) ?: expand_to_directory(call, ref_field, root));
    }
    return refresh(call, "log", field) ?: dot_expand(call, ref_field);
}

int dot_prepare(struct call *call, const char *verb)
{
    if (!is_among(exempt_verbs, verb))
        for (const char *const *field = STRING_LIST("workspace", "ref", "other", "on"); *field;
             field++)
            TRY(refresh(call, verb, *field));
    return strcmp(verb, "restore") == 0 ? 0 : dot_expand(call, "ref") ?: dot_expand(call, "other");
}

int dot_describe(struct call *call, const char *field)
{
    struct id id;
    AUTO_RECORD struct workspace_record record = {0};
    bool both = workspace_find_in_origin(&call->caller, text(call, field), &id);
    TRY(both ? start_in_subdirectory(call, id)
             : workspace_find(&call->caller, text(call, field), &id));
    TRY(record_load(call->caller.daemon->store, id, &record));
    call->result = json_pack("{s:s, s:o, s:b, s:o}", "workspace", record.name, "origin",
                             json_bytes(record.origin), "with_origin", both, "cwd",
                             json_bytes(text(call, "cwd")));
    return 0;
}

int dot_prepare_ref(struct call *call, const char *field)
{
    return refresh(call, "fork", field) ?: dot_expand(call, field);
}
