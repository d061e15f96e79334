/*
 * A repository's files are not independent. HEAD, its branch and the index must move together, or
 * the next commit would revert the origin's work; so if we have moved one, all three stay. An index
 * has moved if its entries have, since `git status` rewrites it freely. And once we have refs of
 * our own, nothing is deleted that they may need, and refs are compared by what they hold, since
 * either side may have packed them. A merge or rebase in progress goes with HEAD, and so do all
 * refs if they are in a reftable, whose files mean something only together.
 *
 * A repository with commits of its own gets the origin's branches as remote-tracking refs, and one
 * with its own HEAD may catch up with the origin's. Neither is looked at unless the origin's git
 * data has changed.
 */
#include "fs/merge/refresh_git.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/merge/edit.h"
#include "fs/merge/origin_branches.h"
#include "fs/merge/repository.h"

enum {
    LOCK_SECONDS = 5 /* after which a lock is an editor's, or a dead git's */
};

void git_refresher_release(struct git_refresher *refresher)
{
    buf_free(&refresher->local.path);
    buf_free(&refresher->local.branch);
    strings_free(&refresher->diverged);
    strings_free(&refresher->own_heads);
}

/* Appends HEAD's branch and commit, or the tables that hold them. */
static int describe_head(const struct tree *tree, const char *repository, struct buf *out)
{
    AUTO_BUF struct buf commit = {0};
    TRY(repository_branch(tree, repository, out));
    TRY(repository_head(tree, repository, &commit));
    TRY(content_read_at(tree, repository, REFTABLE "/tables.list", out));
    return buf_printf(out, " %s", buf_text(&commit));
}

/* Returns 1 if HEAD and what is staged are the same in both trees. */
static int have_same_head(const struct tree *one, const struct tree *other, const char *repository)
{
    AUTO_BUF struct buf first = {0}, second = {0};
    TRY(describe_head(one, repository, &first) ?: describe_head(other, repository, &second));
    return buf_equal(&first, &second) ? repository_stages_same(one, other, repository) : 0;
}

/* Only files count, and not the refs that a refresh wrote itself. */
static int stop_at_content(void *context, const struct difference *difference)
{
    const struct tree *const *trees = context;
    const struct inode *old = difference->old ?: &no_file, *new = difference->new ?: &no_file;
    return (is_content(old) || is_content(new)) &&
           !strstr(difference->where.path, "/" ORIGIN_BRANCHES "/") &&
           !TRY(content_alike(trees[0], old, trees[1], new));
}

static int differs(const struct tree *one, const struct tree *other, const char *path)
{
    return diff_trees(one, other, (struct tree_path){AREA_PROJECT, path}, DIFF_CONTENT,
                      stop_at_content, (const struct tree *[]){one, other});
}

static int have_changed(const struct refresh_request *request, const char *repository,
                        const char *name)
{
    AUTO_BUF struct buf path = {0};
    TRY(buf_printf(&path, "%s/%s", repository, name));
    return differs(request->synced, request->ours, path.data);
}

/* Returns 1 if the origin is on a branch that we have moved, which its index would not fit. */
static int have_moved_their_branch(const struct git_refresher *refresher, const char *repository)
{
    AUTO_BUF struct buf branch = {0}, then = {0}, ours = {0}, theirs = {0};
    TRY(repository_branch(refresher->graft->source, repository, &branch));
    if (!branch.length)
        return 0;
    TRY(repository_ref(refresher->request->synced, repository, branch.data, &then));
    TRY(repository_ref(refresher->request->ours, repository, branch.data, &ours));
    TRY(repository_ref(refresher->graft->source, repository, branch.data, &theirs));
    return !buf_equal(&then, &ours) && !buf_equal(&theirs, &ours);
}

static int assess(const struct git_refresher *refresher, struct local_state *local)
{
    const struct refresh_request *request = refresher->request;
    const char *repository = local->path.data;
    local->own_head = TRY(have_moved_their_branch(refresher, repository)) ||
                      (!TRY(have_same_head(request->synced, request->ours, repository)) &&
                       !TRY(have_same_head(refresher->graft->source, request->ours, repository)));
    local->own_refs = TRY(have_changed(request, repository, "refs")) ||
                      TRY(have_changed(request, repository, "packed-refs")) || local->own_head;
    buf_resize(&local->branch, 0);
    return repository_branch(request->ours, repository, &local->branch);
}

/* Branches that were offered once are kept up to date. */
static int note_divergence(struct git_refresher *refresher, const struct local_state *local)
{
    const char *repository = local->path.data;
    AUTO_BUF struct buf path = {0}, tables = {0};
    struct inode offered;
    TRY(buf_printf(&path, "%s/" ORIGIN_BRANCHES, repository));
    TRY(content_find(refresher->request->ours, path.data, &offered));
    if ((!local->own_refs && !is_present(&offered)) ||
        strings_contain(&refresher->diverged, repository) ||
        TRY(content_read_at(refresher->request->ours, repository, REFTABLE "/tables.list",
                            &tables)))
        return 0;
    TRY(local->own_head ? strings_add(&refresher->own_heads, repository) : 0);
    return strings_add(&refresher->diverged, repository);
}

/* The repository of a path of git data: .git, or a submodule's directory within it. */
static int find_repository(const struct tree *tree, const char *path, struct buf *out)
{
    TRY(buf_add(out, path, repository_prefix(path)));
    if (!path_is_within(path + out->length, "/modules"))
        return 0;
    size_t best = out->length;
    for (const char *slash = path + best; (slash = strchr(slash + 1, '/'));) {
        struct inode config;
        buf_resize(out, 0);
        TRY(buf_printf(out, "%.*s/config", (int)(slash - path), path));
        TRY(content_find(tree, out->data, &config));
        best = S_ISREG(config.mode) ? (size_t)(slash - path) : best;
    }
    buf_resize(out, 0);
    return buf_add(out, path, best);
}

static bool belongs_to_head(const struct local_state *local, const char *name)
{
    if (strcmp(name, "index") == 0 || path_is_within(name, REFTABLE))
        return true;
    name += path_is_within(name, "logs/") ? strlen("logs/") : 0;
    return strcmp(name, "HEAD") == 0 || strcmp(name, buf_text(&local->branch)) == 0;
}

static bool is_operation_state(const char *name)
{
    static const char *const globs[] = {
        "/MERGE_*",          "/AUTO_MERGE", "/SQUASH_MSG",   "/REBASE_HEAD",  "/REVERT_HEAD",
        "/CHERRY_PICK_HEAD", "/BISECT_*",   "/rebase-merge", "/rebase-apply", "/sequencer"};
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        if (glob_matches_within(globs[i], name, false))
            return true;
    return false;
}

/* Returns 1, with its value, if the origin has moved a ref and we have not. */
static int follows_origin(const struct git_refresher *refresher, const char *ref,
                          struct buf *theirs)
{
    const struct local_state *local = &refresher->local;
    AUTO_BUF struct buf then = {0}, ours = {0};
    if (local->own_head && strcmp(ref, buf_text(&local->branch)) == 0)
        return 0;
    TRY(repository_ref(refresher->request->synced, local->path.data, ref, &then));
    TRY(repository_ref(refresher->request->ours, local->path.data, ref, &ours));
    TRY(repository_ref(refresher->graft->source, local->path.data, ref, theirs));
    return buf_equal(&then, &ours) && !buf_equal(&then, theirs);
}

/* As a loose ref, which overrides whatever we have packed. */
static int take_packed_ref(const struct git_refresher *refresher, const char *ref)
{
    AUTO_BUF struct buf value = {0}, path = {0};
    if (!repository_is_ref_name(ref) || !TRY(follows_origin(refresher, ref, &value)))
        return 0;
    TRY(buf_printf(&path, "%s/%s", refresher->local.path.data, ref));
    TRY(buf_printf(&value, "\n"));
    if (TRY(edit_obstacle(refresher->graft->tree, path.data)))
        return 0;
    return edit_write(refresher->graft, path.data, S_IFREG | 0644, &value);
}

static int list_packed(const struct tree *tree, const char *repository, struct strings *lines)
{
    AUTO_BUF struct buf text = {0};
    TRY(content_read_at(tree, repository, "packed-refs", &text));
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (starts_with(repository_packed_name(line) ?: "", "refs/"))
            TRY(strings_add(lines, line));
    strings_sort(lines);
    return 0;
}

static int take_packed_refs(const struct git_refresher *refresher)
{
    AUTO_STRINGS struct strings then = {0}, theirs = {0};
    TRY(list_packed(refresher->request->synced, refresher->local.path.data, &then));
    TRY(list_packed(refresher->graft->source, refresher->local.path.data, &theirs));
    ARRAY_EACH (line, &theirs)
        if (!strings_contain_sorted(&then, *line))
            TRY(take_packed_ref(refresher, repository_packed_name(*line)));
    return 0;
}

static int treat_ref(const struct git_refresher *refresher, const char *ref)
{
    AUTO_BUF struct buf value = {0};
    return TRY(follows_origin(refresher, ref, &value)) ? ALWAYS : NEVER;
}

/* Whoever holds the lock is about to put back the index that it read, as `git status` does. */
static int yield_to_git(const struct refresh_request *request, const char *repository)
{
    AUTO_BUF struct buf path = {0};
    struct inode lock;
    TRY(buf_printf(&path, "%s/index.lock", repository));
    TRY(content_find(request->ours, path.data, &lock));
    bool is_fresh = is_present(&lock) && lock.mtime.tv_sec > clock_now().tv_sec - LOCK_SECONDS;
    return request->yields && is_fresh ? -EAGAIN : 0;
}

/* A lock never comes. One that an import caught would block git for ever, so it goes. */
static int treat_lock(const struct git_refresher *refresher, const char *path, bool deleted)
{
    struct inode then, ours;
    TRY(content_find(refresher->request->synced, path, &then));
    TRY(content_find(refresher->request->ours, path, &ours));
    bool imported = same_time(then.mtime, ours.mtime);
    return deleted && imported ? IF_UNCHANGED : NEVER;
}

int git_refresher_treat(struct git_refresher *refresher, const char *path, bool deleted)
{
    struct local_state *local = &refresher->local;
    AUTO_BUF struct buf repository = {0};
    TRY(find_repository(refresher->request->ours, path, &repository));
    if (!path[repository.length])
        return IF_UNCHANGED;
    if (!buf_equal(&repository, &local->path)) {
        buf_resize(&local->path, 0);
        TRY(buf_add(&local->path, repository.data, repository.length));
        TRY(assess(refresher, local) ?: note_divergence(refresher, local));
    }
    const char *name = path + repository.length + 1;
    if (is_operation_state(name))
        return local->own_head ? NEVER : IF_UNCHANGED;
    if (repository_is_lock(path))
        return treat_lock(refresher, path, deleted);
    if (deleted && local->own_refs)
        return NEVER;
    if (local->own_refs && strcmp(name, "packed-refs") == 0)
        return take_packed_refs(refresher) ?: NEVER;
    if (!belongs_to_head(local, name))
        return local->own_refs && path_is_within(name, "refs") ? treat_ref(refresher, name)
                                                               : IF_UNCHANGED;
    refresher->request->kept_head |= local->own_head;
    if (local->own_head)
        return NEVER;
    return strcmp(name, "index") == 0 ? yield_to_git(refresher->request, repository.data) ?: ANEW
                                      : ALWAYS;
}

struct head {
    struct buf branch, commit;
};

static void head_release(struct head *head)
{
    buf_free(&head->branch);
    buf_free(&head->commit);
}

/* Returns 1 if HEAD is on a branch that has a commit. */
static int read_head(const struct tree *tree, const char *repository, struct head *out)
{
    TRY(repository_branch(tree, repository, &out->branch));
    return TRY(repository_head(tree, repository, &out->commit)) &&
           starts_with(out->branch.data, BRANCH_PREFIX) && repository_is_ref_name(out->branch.data);
}

/* Returns 1 during a merge, rebase or the like, and for a sparse checkout. */
static int blocks_catch_up(const struct tree *tree, const char *repository)
{
    static const char *const signs[] = {"MERGE_HEAD",          "CHERRY_PICK_HEAD", "REVERT_HEAD",
                                        "sequencer",           "rebase-merge",     "rebase-apply",
                                        "info/sparse-checkout"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        AUTO_BUF struct buf path = {0};
        struct inode sign;
        TRY(buf_printf(&path, "%s/%s", repository, signs[i]));
        TRY(content_find(tree, path.data, &sign));
        if (is_present(&sign))
            return 1;
    }
    return 0;
}

static int catch_up(const struct git_refresher *refresher, const char *repository)
{
    const struct refresh_request *request = refresher->request;
    AUTO(head_release) struct head ours = {0}, theirs = {0}, then = {0};
    AUTO_BUF struct buf existed = {0};
    TRY(read_head(request->synced, repository, &then));
    if (!TRY(read_head(request->ours, repository, &ours)) ||
        !TRY(read_head(refresher->graft->source, repository, &theirs)) ||
        buf_equal(&then.commit, &theirs.commit) || buf_equal(&ours.commit, &theirs.commit))
        return 0;
    /* A look at some other branch in the origin must not end up in our history. */
    TRY(repository_ref(request->synced, repository, theirs.branch.data, &existed));
    if (existed.length && !buf_equal(&theirs.branch, &then.branch) &&
        !buf_equal(&theirs.branch, &ours.branch))
        return 0;
    if (TRY(blocks_catch_up(request->ours, repository)))
        return 0;
    TRY(yield_to_git(request, repository));
    return request->catch_up(request->context, refresher->graft,
                             &(struct origin_move){repository, ours.branch.data, theirs.branch.data,
                                                   ours.commit.data, theirs.commit.data,
                                                   buf_text(&then.commit)});
}

int git_refresher_finish(const struct git_refresher *refresher)
{
    ARRAY_EACH (repository, &refresher->own_heads)
        TRY(refresher->request->catch_up ? catch_up(refresher, *repository) : 0);
    ARRAY_EACH (repository, &refresher->diverged)
        TRY(origin_branches_offer(refresher->graft, *repository));
    return 0;
}
