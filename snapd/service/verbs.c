/* The verbs on workspaces and their files. */
#include "snapd/service/verbs.h"
#include "snapd/core/options.h"
#include "snapd/directory/directory.h"
#include "snapd/files/files.h"
#include "snapd/gc/remove.h"
#include "snapd/import/import.h"
#include "snapd/rollback/rollback.h"
#include "snapd/runs/mounts.h"
#include "snapd/service/dot.h"
#include "snapd/workspace/create.h"
#include "snapd/workspace/defaults.h"
#include "snapd/workspace/snapshot.h"

static int report_tool(void *call, const char *line, uint64_t bytes)
{
    if (line)
        return send_progress(call, json_pack("{s:o}", "line", json_bytes(line)));
    return send_progress(call, bytes && progress_is_due(call)
                                   ? json_pack("{s:I}", "bytes", (json_int_t)bytes)
                                   : NULL);
}

static int handle_init(struct call *call)
{
    AUTO_STRINGS struct strings excludes = {0}, homes = {0}, arguments = {0};
    TRY(list(call, "exclude", &excludes));
    TRY(list(call, "home", &homes));
    TRY(list(call, "build_arg", &arguments));
    struct init_request request = {
        .directory = text(call, "path"),
        .name = text(call, "name"),
        .excludes = strings_array(&excludes),
        .homes = strings_array(&homes),
        .image = text(call, "image"),
        .project = text(call, "project"),
        .max_size = text(call, "max_size"),
        .track = flag(call, "track"),
        .build = {text(call, "dockerfile"), text(call, "context"), text(call, "target"),
                  strings_array(&arguments), flag(call, "no_cache")},
        .watcher = {report_tool, call},
        .no_image = flag(call, "no_image"),
        .is_unasked = flag(call, "unasked"),
    };
    return import_workspace(&call->caller, &request, PROGRESS_OF(call), &call->result);
}

static int handle_export(struct call *call)
{
    struct progress progress = {.report = report_progress, .context = call};
    AUTO_BUF struct buf path = {0};
    TRY(files_export(&call->caller, text(call, "ref"), text(call, "path"), &progress, &path));
    call->result = json_pack("{s:o, s:I, s:I, s:I, s:I}", "path", json_bytes(path.data), "files",
                             (json_int_t)progress.files, "bytes", (json_int_t)progress.bytes,
                             "skipped_devices", (json_int_t)progress.devices, "setuid_files",
                             (json_int_t)progress.setuid);
    return 0;
}

static int handle_cat(struct call *call)
{
    const char *ref = text(call, "ref"), *path = text(call, "path");
    bool capture = flag(call, "capture");
    AUTO_BUF struct buf content = {0};
    int r = capture ? files_cat(&call->caller, ref, path, keep_content, &content)
                    : files_cat(&call->caller, ref, path, send_content, call);
    if (r == -EFBIG)
        error_hint(call->caller.error, "--json holds up to %zu MiB; leave it out",
                   KEPT_LIMIT / MIB);
    TRY(r);
    call->result = json_pack("{s:o}", "path", json_bytes(path));
    if (!capture)
        return 0;
    TRY(json_put(call->result, "size", json_integer((json_int_t)content.length)));
    return json_put(call->result, "content",
                    json_stringn_nocheck(buf_text(&content), content.length));
}

static int handle_put(struct call *call)
{
    const char *path = text(call, "path");
    struct put_request request = {text(call, "workspace"), path, text(call, "message"),
                                  receive_content, call};
    struct put_result put;
    TRY(files_put(&call->caller, &request, &put));
    call->result = json_pack("{s:o, s:I}", "path", json_bytes(path), "size", (json_int_t)put.size);
    return request.message ? json_put(call->result, "snapshot", id_as_ref(put.snapshot)) : 0;
}

static int handle_mount(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(open_workspace(call, &workspace));
    TRY(mounts_pin(&call->caller, workspace, text(call, "path"), flag(call, "allow_other")));
    AUTO_BUF struct buf path = {0};
    TRY(mounts_pinned_path(workspace, &path));
    call->result =
        json_pack("{s:s, s:o}", "workspace", workspace->record.name, "path", json_bytes(path.data));
    return 0;
}

static int handle_unmount(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    TRY(open_workspace(call, &workspace));
    TRY(mounts_unmount(workspace, flag(call, "force"), call->caller.error));
    TRY(workspace_sync(workspace));
    call->result = json_pack("{s:s}", "workspace", workspace->record.name);
    return 0;
}

static int handle_snapshot(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    struct snapshot_request request = {text(call, "label"), text(call, "message"),
                                       flag(call, "force")};
    struct id root;
    int named = TRY(dot_classify(call, "workspace", &root));
    if (named != NAMES_WORKSPACE)
        return directory_snapshot(&call->caller, root, named == NAMES_BOTH, &request,
                                  PROGRESS_OF(call), &call->result);
    TRY(open_workspace(call, &workspace));
    TRY(snapshot_create(workspace, &request, call->caller.error));
    TRY(snapshot_describe(workspace, &request, &call->result));
    workspace_close(STEAL(workspace));
    return store_sync(call->caller.daemon->store);
}

static int expand_names(const struct call *call, struct strings *names)
{
    AUTO_STRINGS struct strings given = {0};
    TRY(list(call, "names", &given));
    bool counted = integer(call, "count").is_set;
    json_int_t count = counted ? json_number(call->request, "count") : 1;
    if (count < 1 || given.count == 0)
        return FAIL(call->caller.error, -EINVAL, "%s",
                    count < 1 ? "--count must be 1 or more" : "no name was given for the fork");
    if (count > FORK_LIMIT / (json_int_t)strings_count(&given))
        return FAIL_HINT(call->caller.error, -E2BIG, "repeat the command",
                         "one command makes at most %d forks", FORK_LIMIT);
    ARRAY_EACH (name, &given)
        for (json_int_t i = 1; i <= count; i++)
            TRY(counted ? strings_printf(names, "%s-%lld", *name, i) : strings_add(names, *name));
    return 0;
}

static int handle_fork(struct call *call)
{
    AUTO_STRINGS struct strings names = {0};
    TRY(expand_names(call, &names));
    struct id base;
    json_int_t behind;
    TRY(create_forks(&call->caller, text(call, "ref"), &names, &base));
    call->result = json_pack("{s:o, s:o}", "workspaces", json_from_strings(strings_array(&names)),
                             "snapshot", id_as_ref(base));
    TRY(tell_if_behind(call, text(call, "ref"), &behind));
    return put_behind(call, behind);
}

static int choose_live_runs(const struct call *call, enum live_runs *out)
{
    if (flag(call, "stop") + flag(call, "restart") + flag(call, "live") > 1)
        return FAIL(call->caller.error, -EINVAL, "give only one of --stop, --restart and --live");
    *out = flag(call, "live")      ? RUNS_KEEP
           : flag(call, "restart") ? RUNS_RESTART
           : flag(call, "stop")    ? RUNS_STOP
                                   : RUNS_REFUSE;
    return 0;
}

static int handle_restore(struct call *call)
{
    AUTO_STRINGS struct strings paths = {0};
    struct restore_request request = {.workspace = text(call, "workspace")};
    struct id root;
    TRY(choose_live_runs(call, &request.runs) ?: list(call, "paths", &paths));
    int named = TRY(dot_classify(call, "workspace", &root));
    TRY(named == NAMES_WORKSPACE ? dot_prepare_ref(call, "ref") : 0);
    request.ref = text(call, "ref");
    request.paths = strings_array(&paths);
    return named == NAMES_WORKSPACE ? rollback_restore(&call->caller, &request, &call->result)
                                    : directory_restore(&call->caller, root, named == NAMES_BOTH,
                                                        &request, PROGRESS_OF(call), &call->result);
}

static int handle_undo(struct call *call)
{
    enum live_runs runs;
    TRY(choose_live_runs(call, &runs));
    struct undo_request request = {text(call, "workspace"), text(call, "step"), flag(call, "force"),
                                   runs};
    struct id root;
    int named = TRY(dot_classify(call, "workspace", &root));
    return named == NAMES_WORKSPACE ? rollback_undo(&call->caller, &request, &call->result)
                                    : directory_undo(&call->caller, root, named == NAMES_BOTH,
                                                     &request, PROGRESS_OF(call), &call->result);
}

static int handle_rm(struct call *call)
{
    AUTO_STRINGS struct strings targets = {0};
    TRY(list(call, "targets", &targets));
    struct remove_options options = {flag(call, "force"), flag(call, "discard")};
    call->result = json_pack("{s:[]}", "removed");
    return call->result ? remove_targets(&call->caller, strings_array(&targets), options,
                                         json_object_get(call->result, "removed"))
                        : -ENOMEM;
}

static int configure_origin(const struct call *call)
{
    struct id id;
    TRY(workspace_find_own(&call->caller, text(call, "workspace"), &id));
    TRY(text(call, "origin") ? directory_point_to(&call->caller, id, text(call, "origin")) : 0);
    return json_is_boolean(json_object_get(call->request, "track"))
               ? directory_set_tracked(&call->caller, id, flag(call, "track"))
               : 0;
}

static int handle_config(struct call *call)
{
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_RUN_OPTIONS struct run_options options = {0}, checked = {0};
    TRY(decode_options(call, &options));
    TRY(options_merge(&no_options, &options, call->caller.directory, &checked, call->caller.error));
    TRY(configure_origin(call));
    TRY(open_workspace(call, &workspace));
    TRY(defaults_set(&call->caller, workspace, &options, flag(call, "reset")));
    call->result =
        json_pack("{s:s, s:o}", "workspace", workspace->record.name, "config",
                  schema_encode(&run_options_schema, config_options(workspace->record.config), 0));
    return 0;
}

#define LIVE_RUN_FIELDS " stop:b restart:b live:b"

const struct verb workspace_verbs[] = {
    {"init", handle_init,
     "path:s name:s exclude:l home:l image:s project:s max_size:s track:b "
     "dockerfile:s context:s target:s build_arg:l no_cache:b no_image:b unasked:b"},
    {"export", handle_export, "ref:S path:S"},
    {"mount", handle_mount, "workspace:S path:s allow_other:b"},
    {"unmount", handle_unmount, "workspace:S force:b"},
    {"snapshot", handle_snapshot, "workspace:S label:s message:s force:b"},
    {"fork", handle_fork, "ref:S names:L count:i"},
    {"restore", handle_restore, "workspace:S ref:S paths:l" LIVE_RUN_FIELDS},
    {"undo", handle_undo, "workspace:S step:s force:b" LIVE_RUN_FIELDS},
    {"rm", handle_rm, "targets:L force:b discard:b"},
    {"config", handle_config,
     "workspace:S reset:b track:b origin:s" RUN_FIELDS WORKSPACE_OPTIONS(AS_FIELD)},
    {"cat", handle_cat, "ref:S path:S capture:b"},
    {"put", handle_put, "workspace:S path:S message:s"},
    {0},
};
