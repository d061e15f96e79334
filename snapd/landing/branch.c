/*
 * apply --branch. The origin's repository and each submodule that the commits change get a
 * delivery. All of them are checked before any writes, and the origin's own is the last to write:
 * once its branch has moved, all that the branch needs is there.
 */
#include "fs/base/directory.h"
#include "fs/merge/repository.h"
#include "snapd/landing/landing.h"
#include "snapd/landing/origin.h"
#include "snapd/landing/report.h"
#include "snapd/landing/submodules.h"
#include "snapd/toolchains/programs.h"

#include <fcntl.h>
#include <git2.h>

enum {
    MAX_DELIVERIES = 1000
};

static int check_ref_format(const struct delivery *top, const char *ref, struct error *error)
{
    AUTO_BUF struct buf tables = {0};
    if (!TRY(content_read_at(top->setting->tree, top->repository.data, REFTABLE "/tables.list",
                             &tables)))
        return 0;
    return FAIL_HINT(error, -ENOTSUP, "in it, run git refs migrate --ref-format=files",
                     "%s keeps its refs in a reftable, which --branch cannot read", ref);
}

static int plan_top(const char *ref, struct delivery *top)
{
    const struct delivery_setting *setting = top->setting;
    struct error *error = setting->error;
    int found = gitlink_locate(setting->origin, &top->target);
    if (found == 0)
        return FAIL_HINT(error, -EINVAL, "omit --branch to apply the files",
                         "%s is not the top of a git repository", setting->origin);
    TRY(found);
    TRY(found = repository_find(setting->tree, "", &top->repository));
    AUTO_BUF struct buf head = {0};
    if (found)
        TRY(check_ref_format(top, ref, error));
    if (found)
        TRY(found = repository_head(setting->tree, top->repository.data, &head));
    if (!found)
        return FAIL_HINT(error, -ENOENT, "commit in it first", "%s has no commit at HEAD", ref);
    struct git_id commit = {0};
    memcpy(commit.hex, head.data, head.length);
    return ARRAY_PUSH(&top->wanted, commit) ?: buf_printf(&top->worktree, "%s", setting->origin);
}

/* Each comes after its parent. */
static int prepare_all(const struct delivery_setting *setting, const char *ref,
                       struct deliveries *all)
{
    TRY(ARRAY_PUSH(all, (struct delivery){.setting = setting}));
    TRY(plan_top(ref, all->items));
    for (size_t i = 0; i < all->count; i++) {
        AUTO(deliveries_free) struct deliveries children = {0};
        struct delivery *delivery = all->items + i;
        if (all->count > MAX_DELIVERIES)
            return FAIL(setting->error, -E2BIG, "the commits change over 1,000 submodules");
        TRY(delivery_prepare(delivery, i) ?: submodules_plan(delivery, &children));
        TRY(ARRAY_APPEND(all, children.items, children.count));
        children.count = 0;
    }
    return 0;
}

static int add_submodule_tips(const struct delivery *delivery, json_t *list)
{
    if (!delivery->path.length)
        return 0;
    ARRAY_EACH (tip, &delivery->tips) {
        AUTO_BUF struct buf ref = {0};
        TRY(delivery_ref(delivery, tip, &ref));
        TRY(json_push(list, json_pack("{s:o, s:s, s:o}", "path", json_bytes(delivery->path.data),
                                      "commit", tip->hex, "ref", json_bytes(ref.data))));
    }
    return 0;
}

static int add_totals(const struct deliveries *all, json_t *result)
{
    AUTO_JSON json_t *submodules = json_array();
    uint64_t unsigned_commits = 0, lfs_objects = 0, lfs_missing = 0;
    ARRAY_EACH (delivery, all) {
        unsigned_commits += delivery->demands_signing ? delivery->commits.unsigned_count : 0;
        lfs_objects += delivery->commits.lfs.count;
        lfs_missing += delivery->lfs_missing;
        TRY(add_submodule_tips(delivery, submodules));
    }
    TRY(json_put(result, "submodules", STEAL(submodules)));
    TRY(json_put(result, "unsigned", json_integer((json_int_t)unsigned_commits)));
    TRY(json_put(result, "lfs_objects", json_integer((json_int_t)lfs_objects)));
    return json_put(result, "lfs_missing", json_integer((json_int_t)lfs_missing));
}

static int deliver(const struct delivery_setting *setting, const struct landing_request *request,
                   json_t **out)
{
    AUTO(deliveries_free) struct deliveries all = {0};
    TRY(prepare_all(setting, request->ref, &all));
    const struct delivery *top = all.items;
    for (size_t i = request->dry_run ? 0 : all.count; i-- > 0;)
        TRY(delivery_complete(top + i));
    TRY(report_encode(&(struct report){0}, out));
    TRY(json_put(*out, "origin", json_bytes(setting->origin)));
    TRY(json_put(*out, "branch", json_bytes(setting->branch)));
    TRY(json_put(*out, "commit", json_string(top->wanted.items->hex)));
    return add_totals(&all, *out);
}

static int deliver_to(const struct origin *origin, const struct tree *tree,
                      const struct landing_request *request, json_t **out)
{
    const struct caller *caller = origin->caller;
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf program = {0}, scratch = {0};
    if (!TRY(git_command_prepare(caller->environment, origin->path.data, &env, &program)))
        return program_explain_missing(PROGRAM_GIT, caller->error);
    TRY(buf_printf(&scratch, "%s/branch-%s", caller->daemon->path, origin->root.text));
    const struct delivery_setting setting = {.origin = origin->path.data,
                                             .branch = request->branch,
                                             .program = program.data,
                                             .env = strings_array(&env),
                                             .scratch = scratch.data,
                                             .tree = tree,
                                             .progress = request->progress,
                                             .error = caller->error};
    remove_tree(AT_FDCWD, scratch.data);
    int r = deliver(&setting, request, out);
    remove_tree(AT_FDCWD, scratch.data);
    return r;
}

int landing_branch(const struct caller *caller, const struct landing_request *request, json_t **out)
{
    const char *branch = request->branch;
    int valid = 0;
    libgit2_prepare();
    if (git_branch_name_is_valid(&valid, branch) < 0 || !valid)
        return FAIL_HINT(caller->error, -EINVAL, "git help check-ref-format has the rules",
                         "\"%s\" cannot be the name of a branch", branch);
    AUTO_ORIGIN struct origin origin = NO_ORIGIN;
    AUTO_REF struct opened_ref opened = {0};
    struct id unused;
    TRY(origin_open(caller, request->ref, &origin, &unused));
    TRY(ref_open(caller, request->ref, &opened));
    return deliver_to(&origin, &opened.tree, request, out);
}
