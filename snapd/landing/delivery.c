/*
 * Commits reach the host by a fetch from a bare copy, in which git checks every object. The same
 * fetch is first made as a dry run, with the objects going to the copy, so that a refusal comes
 * before anything is written.
 */
#include "snapd/landing/delivery.h"

#include "snapd/git/bare_copy.h"

#include <git2.h>

#define KEPT_REFS "refs/snapfs/" /* for the commits of a submodule that its branch cannot hold */

/* It would read the user's global file, which an apply may have written, with no overrides. */
#define UPLOAD_PACK \
    "--upload-pack=env -u HOME -u XDG_CONFIG_HOME -u GIT_CONFIG_GLOBAL git upload-pack"

void delivery_release(struct delivery *delivery)
{
    buf_free(&delivery->path);
    buf_free(&delivery->repository);
    buf_free(&delivery->worktree);
    git_location_release(&delivery->target);
    ARRAY_FREE(&delivery->wanted);
    buf_free(&delivery->copy);
    buf_free(&delivery->overrides);
    ARRAY_FREE(&delivery->tips);
    new_commits_release(&delivery->commits);
    lfs_route_release(&delivery->lfs);
}

static bool is_sha256(const struct delivery *delivery)
{
    return delivery->wanted.items && strlen(delivery->wanted.items->hex) > GIT_OID_HEXSZ;
}

static struct git_command git_in(const struct delivery *delivery, const char *repository)
{
    const struct delivery_setting *setting = delivery->setting;
    return (struct git_command){.program = setting->program,
                                .env = setting->env,
                                .repository = repository,
                                .overrides = delivery->overrides.data,
                                .error = setting->error};
}

struct git_command delivery_source(const struct delivery *delivery)
{
    struct git_command git = git_in(delivery, delivery->copy.data);
    git.is_bounded = true;
    return git;
}

/*
 * Started in the working tree, git also checks whose that is. A repository that is not checked out
 * may still name one, and git would stop at finding it gone.
 */
static struct git_command git_in_target(const struct delivery *delivery)
{
    struct git_command git =
        git_in(delivery, delivery->worktree.length ? NULL : delivery->target.own.data);
    git.directory = delivery->worktree.data;
    git.worktree = delivery->is_new ? NULL : git.repository;
    return git;
}

int delivery_ref(const struct delivery *delivery, const struct git_id *tip, struct buf *out)
{
    return delivery->takes_branch && tip == delivery->tips.items
               ? buf_printf(out, "refs/heads/%s", delivery->setting->branch)
               : buf_printf(out, KEPT_REFS "%s", tip->hex);
}

static int command(const struct git_command *git, const char *const *arguments)
{
    AUTO_BUF struct buf unused = {0};
    return git_command_output(git, arguments, NULL, &unused);
}

static int make_repository(const struct delivery *delivery, const char *path)
{
    struct git_command git = git_in(delivery, NULL);
    const char *format = is_sha256(delivery) ? "--object-format=sha256" : "--object-format=sha1";
    return command(&git, STRING_LIST("init", "--quiet", "--bare", "--template=", format, path));
}

/* Gives git's exit status. */
static int try_fetch(const struct delivery *delivery, const struct git_command *git, bool dry_run,
                     struct buf *complaint)
{
    const char *const words[] = {"fetch",
                                 "--quiet",
                                 "--no-tags",
                                 "--no-prune",
                                 "--no-recurse-submodules",
                                 "--no-auto-gc",
                                 "--no-write-fetch-head",
                                 UPLOAD_PACK,
                                 dry_run ? "--dry-run" : "--no-dry-run",
                                 delivery->is_new ? "--update-shallow" : "--no-update-shallow",
                                 delivery->copy.data};
    AUTO_STRINGS struct strings arguments = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        TRY(strings_add(&arguments, words[i]));
    ARRAY_EACH (tip, &delivery->tips) {
        AUTO_BUF struct buf ref = {0};
        TRY(delivery_ref(delivery, tip, &ref));
        TRY(strings_printf(&arguments, KEPT_REFS "%s:%s", tip->hex, ref.data));
    }
    buf_resize(complaint, 0);
    return git_command_try(git, (const char *const *)strings_array(&arguments), -1, -1, complaint);
}

static int explain_fetch(const struct delivery *delivery, int status, const struct buf *complaint)
{
    struct error *error = delivery->setting->error;
    const char *branch = delivery->setting->branch, *hint = "the origin's branch is as it was";
    if (status <= 0)
        return status;
    if (delivery->path.length)
        return FAIL_HINT(error, -EINVAL, hint, "git rejected the commits of the submodule %s: %s",
                         delivery->path.data, buf_text(complaint));
    return complaint->length
               ? FAIL_HINT(error, -EINVAL, hint, "git rejected the branch %s: %s", branch,
                           complaint->data)
               : FAIL_HINT(error, -ENOTEMPTY, "name a new branch",
                           "the origin's branch %s has commits that the workspace lacks", branch);
}

static int divert_objects(const struct delivery *delivery, const struct bare_copy *copy,
                          struct strings *env)
{
    TRY(strings_add_array(env, (const char *const *)delivery->setting->env));
    TRY(bare_copy_put(copy, "diverted/info/alternates", "%s/objects\n", copy->lender));
    return strings_printf(env, "GIT_OBJECT_DIRECTORY=%s/diverted", copy->path);
}

/* A submodule's branch of that name may be checked out, or have other commits. */
static int check_fetch(struct delivery *delivery, const struct bare_copy *copy)
{
    AUTO_STRINGS struct strings env = {0};
    AUTO_BUF struct buf stand_in = {0}, complaint = {0};
    TRY(buf_printf(&stand_in, "%s/dry-run", copy->path));
    struct git_command git =
        delivery->is_new ? git_in(delivery, stand_in.data) : git_in_target(delivery);
    TRY(delivery->is_new ? make_repository(delivery, stand_in.data)
                         : divert_objects(delivery, copy, &env));
    git.env = delivery->is_new ? git.env : strings_array(&env);
    delivery->takes_branch = true;
    int status = try_fetch(delivery, &git, true, &complaint);
    if (status > 0 && delivery->path.length) {
        delivery->takes_branch = false;
        status = try_fetch(delivery, &git, true, &complaint);
    }
    return explain_fetch(delivery, status, &complaint);
}

/* What an earlier apply brought counts as new, so that the same apply says the same. */
static int list_commits(struct delivery *delivery)
{
    AUTO_BUF struct buf revisions = {0}, branch = {0};
    ARRAY_EACH (id, &delivery->wanted)
        TRY(buf_printf(&revisions, "%s\n", id->hex));
    TRY(buf_printf(&branch, "--exclude=refs/heads/%s", delivery->setting->branch));
    struct git_command target = git_in_target(delivery), source = delivery_source(delivery);
    if (!delivery->is_new)
        TRY(git_command_output(
            &target,
            STRING_LIST("rev-parse", "--not", branch.data, ("--exclude=" KEPT_REFS "*"), "--all"),
            NULL, &revisions));
    return new_commits_list(&source, &revisions, &delivery->commits);
}

static int choose_tips(struct delivery *delivery, const struct bare_copy *copy)
{
    ARRAY_EACH (id, &delivery->wanted) {
        AUTO_BUF struct buf ref = {0};
        if (delivery->path.length && !new_commits_has_tip(&delivery->commits, id->hex))
            continue;
        TRY(buf_printf(&ref, KEPT_REFS "%s", id->hex));
        int r = bare_copy_put(copy, ref.data, "%s\n", id->hex);
        TRY(r == -EEXIST ? 0 : r ?: ARRAY_PUSH(&delivery->tips, *id));
    }
    return 0;
}

static int read_settings(struct delivery *delivery, const struct bare_copy *copy)
{
    const struct delivery_setting *setting = delivery->setting;
    AUTO_GIT_SETTINGS struct git_settings settings = {0};
    AUTO_BUF struct buf overrides = {0};
    TRY(git_settings_read(setting->env, delivery->worktree.data ?: delivery->target.own.data,
                          &settings));
    TRY(git_command_overrides(&settings, &overrides));
    TRY(bare_copy_put(copy, "overrides", "%s", buf_text(&overrides)));
    TRY(buf_printf(&delivery->overrides, "%s/overrides", copy->path));
    delivery->demands_signing = git_settings_flag(&settings, "commit.gpgsign");
    delivery->lfs = (struct lfs_route){
        .tree = setting->tree, .progress = setting->progress, .error = setting->error};
    return lfs_route_plan(&delivery->lfs, delivery->repository.data, delivery->target.common.data,
                          setting->origin, &settings);
}

static int check_lfs(struct delivery *delivery)
{
    struct git_ids *ids = &delivery->commits.lfs;
    size_t ready = 0;
    ARRAY_EACH (id, ids) {
        int state = TRY(lfs_check(&delivery->lfs, id->hex));
        delivery->lfs_missing += state == LFS_MISSING;
        if (state == LFS_READY)
            ids->items[ready++] = *id;
    }
    ids->count = ready;
    return 0;
}

int delivery_prepare(struct delivery *delivery, size_t number)
{
    const struct delivery_setting *setting = delivery->setting;
    TRY(buf_printf(&delivery->copy, "%s/%zu", setting->scratch, number));
    const struct bare_copy copy = {.tree = setting->tree,
                                   .repository = delivery->repository.data,
                                   .lender = delivery->is_new ? NULL : delivery->target.common.data,
                                   .path = delivery->copy.data,
                                   .is_sha256 = is_sha256(delivery),
                                   .progress = setting->progress};
    TRY(bare_copy_make(&copy) ?: read_settings(delivery, &copy));
    TRY(list_commits(delivery) ?: choose_tips(delivery, &copy));
    if (!delivery->tips.count)
        return 0;
    struct git_command source = delivery_source(delivery);
    TRY(check_fetch(delivery, &copy) ?: new_commits_examine(&source, &delivery->commits));
    return check_lfs(delivery);
}

/* As a clone that `git submodule deinit` has left. Its URL is the user's to accept. */
static int finish_repository(const struct delivery *delivery, const struct git_command *git)
{
    const char *tip = delivery->tips.items->hex;
    TRY(command(git, STRING_LIST("update-ref", "--no-deref", "HEAD", tip)));
    TRY(command(
        git, STRING_LIST("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")));
    return command(git, STRING_LIST("config", "core.bare", "false"));
}

int delivery_complete(const struct delivery *delivery)
{
    struct git_command git = git_in_target(delivery);
    AUTO_BUF struct buf complaint = {0};
    if (!delivery->tips.count)
        return 0;
    if (delivery->is_new)
        TRY(make_repository(delivery, delivery->target.own.data));
    ARRAY_EACH (id, &delivery->commits.lfs)
        TRY(lfs_bring(&delivery->lfs, id->hex));
    TRY(explain_fetch(delivery, try_fetch(delivery, &git, false, &complaint), &complaint));
    return delivery->is_new ? finish_repository(delivery, &git) : 0;
}
