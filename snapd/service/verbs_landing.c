/* The verbs that compare and merge changes. */
#include "fs/patch/patch_read.h"
#include "snapd/landing/landing.h"
#include "snapd/service/verbs.h"
#include "snapd/workspace/refs.h"

/* The candidates of an exploration are compared by name, and most are removed by then. */
static int find_if_removed(struct call *call, const char *field)
{
    AUTO_BUF struct buf last = {0};
    TRY(ref_expand_removed(&call->caller, text(call, field), &last));
    return last.length ? json_put(call->request, field, json_bytes(last.data)) : 0;
}

static int handle_diff(struct call *call)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_BUF struct buf patch = {0};
    TRY(list(call, "paths", &paths));
    if (flag(call, "patch") + flag(call, "stat") + flag(call, "name_status") > 1)
        return FAIL(call->caller.error, -EINVAL,
                    "give only one of --patch, --stat and --name-status");
    bool two = text(call, "other"), capture = flag(call, "capture");
    TRY(two ? find_if_removed(call, "ref") ?: find_if_removed(call, "other") : 0);
    struct diff_request request = {
        .old = two ? text(call, "ref") : NULL,
        .new = text(call, two ? "other" : "ref"),
        .paths = strings_array(&paths),
        .all = flag(call, "all"),
        .counts = flag(call, "stat"),
        .context = capture ? (void *)&patch : call,
        .progress = PROGRESS_OF(call),
        .changes = &call->list,
    };
    call->list_name = "changes";
    if (flag(call, "patch") || !(capture || flag(call, "stat") || flag(call, "name_status")))
        request.take = capture ? keep_content : send_content;
    int r = landing_diff(&call->caller, &request, &call->result);
    if (r == -EFBIG && !*call->caller.error->message)
        return FAIL_HINT(call->caller.error, r, "leave out --json, or name fewer paths",
                         "the patch exceeds the %zu MiB that a result holds", KEPT_LIMIT / MIB);
    TRY(r);
    return capture && request.take ? json_put(call->result, "patch",
                                              json_stringn_nocheck(buf_text(&patch), patch.length))
                                   : 0;
}

typedef int landing_verb(const struct caller *caller, const struct landing_request *request,
                         json_t **out);

static int run_landing_verb(struct call *call, landing_verb *verb)
{
    AUTO_STRINGS struct strings paths = {0};
    TRY(list(call, "paths", &paths));
    struct landing_request request = {
        .workspace = text(call, "workspace"),
        .ref = text(call, "ref"),
        .branch = text(call, "branch"),
        .paths = strings_array(&paths),
        .markers = flag(call, "markers"),
        .dry_run = flag(call, "dry_run"),
        .force = flag(call, "force"),
        .progress = PROGRESS_OF(call),
    };
    return verb(&call->caller, &request, &call->result);
}

static int handle_merge(struct call *call)
{
    return run_landing_verb(call, landing_merge);
}

static int handle_update(struct call *call)
{
    return run_landing_verb(call, landing_update);
}

static int handle_apply(struct call *call)
{
    bool revert = flag(call, "revert"), branch = text(call, "branch");
    if (revert + branch + (json_array_size(json_object_get(call->request, "paths")) > 0) > 1)
        return FAIL(call->caller.error, -EINVAL, "give only one of --revert, --branch and paths");
    return run_landing_verb(call, revert   ? landing_revert
                                  : branch ? landing_branch
                                           : landing_apply);
}

static int handle_patch(struct call *call)
{
    AUTO_SPOOL struct spool spool = spool_new(call->caller.daemon->store);
    AUTO_BUF struct buf piece = {0};
    struct id unused;
    TRY(workspace_find(&call->caller, text(call, "workspace"), &unused));
    do {
        TRY(receive_content(call, &piece));
        if (spool_size(&spool) + piece.length > PATCH_LIMIT)
            return FAIL(call->caller.error, -EFBIG, "the patch is larger than %zu MiB",
                        PATCH_LIMIT / MIB);
        TRY(spool_add(&spool, buf_text(&piece), piece.length));
    } while (piece.length);
    AUTO_TEXT struct text patch = text_of_spool(&spool, 0);
    return landing_patch(&call->caller, text(call, "workspace"), &patch, &call->result);
}

static int handle_protect(struct call *call)
{
    AUTO_STRINGS struct strings globs = {0};
    TRY(list(call, "globs", &globs));
    return landing_protect(&call->caller, text(call, "workspace"), strings_array(&globs),
                           &call->result);
}

static int handle_match(struct call *call)
{
    AUTO_STRINGS struct strings globs = {0};
    TRY(list(call, "globs", &globs));
    return landing_match(&call->caller, text(call, "ref"), strings_array(&globs), &call->result);
}

const struct verb landing_verbs[] = {
    {"diff", handle_diff, "ref:S other:s paths:l all:b patch:b stat:b name_status:b capture:b"},
    {"merge", handle_merge, "workspace:S ref:S paths:l markers:b force:b"},
    {"update", handle_update, "workspace:S markers:b force:b"},
    {"apply", handle_apply, "ref:S paths:l markers:b force:b dry_run:b revert:b branch:s"},
    {"patch", handle_patch, "workspace:S"},
    {"protect", handle_protect, "workspace:S globs:L"},
    {"match", handle_match, "ref:S globs:L"},
    {0},
};
