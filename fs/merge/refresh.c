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
 *
 * Nor are a database's files independent: they all stay, or all come.
 */
#include "fs/merge/refresh.h"

#include "fs/base/clock.h"
#include "fs/base/directory.h"
#include "fs/base/glob.h"
#include "fs/base/map.h"
#include "fs/merge/edit.h"
#include "fs/merge/origin_branches.h"
#include "fs/merge/repository.h"

enum {
    LOCK_SECONDS = 5 /* after which a lock is an editor's, or a dead git's */
};

/* What we have done to one repository. */
struct standing {
    struct buf path, branch;
    bool own_head, own_refs;
};

struct refresher {
    struct refresh_request *request;
    struct graft *graft;
    struct standing standing; /* of the repository that the walk is in */
    struct strings diverged;  /* repositories that may need the origin's branches offered */
    struct strings own_heads; /* those of them that keep their HEAD */
    struct strings emptied;   /* directories that the origin has no more */
    struct map verdicts;      /* by the key of a database: one more than its verdict */
    struct database_memo memo;
};

static void refresher_release(struct refresher *refresher)
{
    buf_free(&refresher->standing.path);
    buf_free(&refresher->standing.branch);
    strings_free(&refresher->diverged);
    strings_free(&refresher->own_heads);
    strings_free(&refresher->emptied);
    database_memo_release(&refresher->memo);
    map_free(&refresher->verdicts);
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
static int have_moved_their_branch(const struct refresher *refresher, const char *repository)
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

static int assess(const struct refresher *refresher, struct standing *standing)
{
    const struct refresh_request *request = refresher->request;
    const char *repository = standing->path.data;
    standing->own_head =
        TRY(have_moved_their_branch(refresher, repository)) ||
        (!TRY(have_same_head(request->synced, request->ours, repository)) &&
         !TRY(have_same_head(refresher->graft->source, request->ours, repository)));
    standing->own_refs = TRY(have_changed(request, repository, "refs")) ||
                         TRY(have_changed(request, repository, "packed-refs")) ||
                         standing->own_head;
    buf_resize(&standing->branch, 0);
    return repository_branch(request->ours, repository, &standing->branch);
}

/* Branches that were offered once are kept up to date. */
static int note_standing(struct refresher *refresher, const struct standing *standing)
{
    const char *repository = standing->path.data;
    AUTO_BUF struct buf path = {0}, tables = {0};
    struct inode offered;
    TRY(buf_printf(&path, "%s/" ORIGIN_BRANCHES, repository));
    TRY(content_find(refresher->request->ours, path.data, &offered));
    if ((!standing->own_refs && !is_present(&offered)) ||
        strings_contain(&refresher->diverged, repository) ||
        TRY(content_read_at(refresher->request->ours, repository, REFTABLE "/tables.list",
                            &tables)))
        return 0;
    TRY(standing->own_head ? strings_add(&refresher->own_heads, repository) : 0);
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

static bool belongs_to_head(const struct standing *standing, const char *name)
{
    if (strcmp(name, "index") == 0 || path_is_within(name, REFTABLE))
        return true;
    name += path_is_within(name, "logs/") ? strlen("logs/") : 0;
    return strcmp(name, "HEAD") == 0 || strcmp(name, buf_text(&standing->branch)) == 0;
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
static int follows_origin(const struct refresher *refresher, const char *ref, struct buf *theirs)
{
    const struct standing *standing = &refresher->standing;
    AUTO_BUF struct buf then = {0}, ours = {0};
    if (standing->own_head && strcmp(ref, buf_text(&standing->branch)) == 0)
        return 0;
    TRY(repository_ref(refresher->request->synced, standing->path.data, ref, &then));
    TRY(repository_ref(refresher->request->ours, standing->path.data, ref, &ours));
    TRY(repository_ref(refresher->graft->source, standing->path.data, ref, theirs));
    return buf_equal(&then, &ours) && !buf_equal(&then, theirs);
}

/* As a loose ref, which overrides whatever we have packed. */
static int take_packed_ref(const struct refresher *refresher, const char *ref)
{
    AUTO_BUF struct buf value = {0}, path = {0};
    if (!repository_is_ref_name(ref) || !TRY(follows_origin(refresher, ref, &value)))
        return 0;
    TRY(buf_printf(&path, "%s/%s", refresher->standing.path.data, ref));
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
        if (strstr(line, " refs/"))
            TRY(strings_add(lines, line));
    strings_sort(lines);
    return 0;
}

static int take_packed_refs(const struct refresher *refresher)
{
    AUTO_STRINGS struct strings then = {0}, theirs = {0};
    TRY(list_packed(refresher->request->synced, refresher->standing.path.data, &then));
    TRY(list_packed(refresher->graft->source, refresher->standing.path.data, &theirs));
    char **old = strings_array(&then);
    ARRAY_EACH (line, &theirs) {
        while (*old && strcmp(*old, *line) < 0)
            old++;
        if (!*old || strcmp(*old, *line) != 0)
            TRY(take_packed_ref(refresher, strstr(*line, " refs/") + 1));
    }
    return 0;
}

enum treatment {
    IF_UNCHANGED,
    ALWAYS,
    ANEW, /* as another file, since git has the old one mapped, and compares the two */
    NEVER,
    REMOVE
};

static int treat_ref(const struct refresher *refresher, const char *ref)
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
static int treat_lock(const struct refresher *refresher, const char *path, bool deleted)
{
    struct inode then, ours;
    TRY(content_find(refresher->request->synced, path, &then));
    TRY(content_find(refresher->request->ours, path, &ours));
    bool imported = same_time(then.mtime, ours.mtime);
    return deleted && imported ? IF_UNCHANGED : NEVER;
}

static int treat_git_data(struct refresher *refresher, const char *path, bool deleted)
{
    struct standing *standing = &refresher->standing;
    AUTO_BUF struct buf repository = {0};
    TRY(find_repository(refresher->request->ours, path, &repository));
    if (!path[repository.length])
        return IF_UNCHANGED;
    if (!buf_equal(&repository, &standing->path)) {
        buf_resize(&standing->path, 0);
        TRY(buf_add(&standing->path, repository.data, repository.length));
        TRY(assess(refresher, standing) ?: note_standing(refresher, standing));
    }
    const char *name = path + repository.length + 1;
    if (is_operation_state(name))
        return standing->own_head ? NEVER : IF_UNCHANGED;
    if (repository_is_lock(path))
        return treat_lock(refresher, path, deleted);
    if (deleted && standing->own_refs)
        return NEVER;
    if (standing->own_refs && strcmp(name, "packed-refs") == 0)
        return take_packed_refs(refresher) ?: NEVER;
    if (!belongs_to_head(standing, name))
        return standing->own_refs && path_is_within(name, "refs") ? treat_ref(refresher, name)
                                                                  : IF_UNCHANGED;
    refresher->request->kept_head |= standing->own_head;
    if (standing->own_head)
        return NEVER;
    return strcmp(name, "index") == 0 ? yield_to_git(refresher->request, repository.data) ?: ANEW
                                      : ALWAYS;
}

/* Its files come up one by one, and a lock may come or go in between. */
static int weigh_once(struct refresher *refresher, const struct database_sides *sides,
                      const struct database *database, const char *path)
{
    uint64_t key = database_key(database, AREA_PROJECT);
    uint64_t known = map_get(&refresher->verdicts, key);
    if (known)
        return (int)known - 1;
    int verdict = TRY(database_weigh(sides, refresher->request->watch, database));
    if (verdict == DATABASE_CLASH && refresher->request->prefers_origin &&
        !TRY(database_is_open(refresher->request->watch, sides->ours, AREA_PROJECT, database))) {
        TRY(database_graft(refresher->graft, sides->ours, (struct tree_path){AREA_PROJECT, path}));
        verdict = DATABASE_TAKE_THEIRS;
    }
    return map_set(&refresher->verdicts, key, (uint64_t)verdict + 1) ?: verdict;
}

static int treat_ignored(struct refresher *refresher, const char *path)
{
    struct database_sides sides = {refresher->request->synced, refresher->request->ours,
                                   refresher->graft->source, &refresher->memo};
    AUTO_DATABASE struct database database = {0};
    if (!TRY(database_find_guarded(&sides, refresher->request->watch, path, &database)))
        return refresher->request->prefers_origin ? ALWAYS : IF_UNCHANGED;
    if (TRY(weigh_once(refresher, &sides, &database, path)) != DATABASE_TAKE_THEIRS)
        return NEVER;
    return database_role(&database, path) == DATABASE_TRANSIENT ? REMOVE : ALWAYS;
}

/* Returns 1 if the file is now as the origin's, or 0 if ours stays. */
static int refresh_file(const struct refresher *refresher, const char *path,
                        const struct inode *old, const struct inode *new, bool always)
{
    const struct tree *theirs = refresher->graft->source;
    struct inode ours;
    TRY(content_find(refresher->graft->tree, path, &ours));
    if (S_ISDIR(ours.mode))
        ours = (struct inode){0};
    if (!always &&
        !TRY(content_alike(refresher->request->synced, old, refresher->graft->tree, &ours)))
        return content_alike(theirs, new, refresher->graft->tree, &ours);
    if (!is_present(new))
        return is_present(&ours) ? edit_remove(refresher->graft, path) ?: 1 : 1;
    if (TRY(edit_obstacle(refresher->graft->tree, path)))
        return 0;
    return edit_share(refresher->graft, path, plain_mode(new), whole_file(theirs, new)) ?: 1;
}

/* The merge could not remove a directory that still held ignored files. */
static int remove_after_content(struct refresher *refresher, const char *path)
{
    struct inode ours;
    TRY(content_find(refresher->request->ours, path, &ours));
    return S_ISDIR(ours.mode) && ours.size ? strings_add(&refresher->emptied, path) : 0;
}

static int refresh_directory(struct refresher *refresher, const char *path, bool wanted)
{
    int verdict = TRY(selection_judge(refresher->request->selection, path, true));
    if (verdict == SELECTED && !wanted)
        return remove_after_content(refresher, path);
    if (verdict < GIT_DATA)
        return 0;
    int treatment = TRY(verdict != GIT_DATA ? treat_ignored(refresher, path)
                        : wanted            ? treat_git_data(refresher, path, false)
                                            : IF_UNCHANGED);
    if (treatment == NEVER)
        return 0;
    int r = wanted ? edit_make_directory(refresher->graft, path)
                   : strings_add(&refresher->emptied, path);
    return r == -EEXIST || r == -ENOTDIR ? 0 : r;
}

static int refresh_content(struct refresher *refresher, const char *path, const struct inode *old,
                           const struct inode *new)
{
    struct refresh_request *request = refresher->request;
    int verdict = TRY(selection_judge(request->selection, path, false));
    if (verdict < GIT_DATA)
        return 0;
    int treatment = TRY(verdict == GIT_DATA ? treat_git_data(refresher, path, !is_present(new))
                                            : treat_ignored(refresher, path));
    if (treatment == ANEW)
        TRY(refresh_file(refresher, path, old, &no_file, true));
    int done = TRY(treatment == NEVER
                       ? 0
                       : refresh_file(refresher, path, old, treatment == REMOVE ? &no_file : new,
                                      treatment != IF_UNCHANGED));
    request->refreshed += verdict == PASSED_OVER && done;
    request->kept += verdict == PASSED_OVER && !done;
    return 0;
}

static int refresh_path(void *refresher, const struct difference *difference)
{
    const struct inode *old = difference->old ?: &no_file, *new = difference->new ?: &no_file;
    const char *path = difference->where.path;
    if (is_content(old) || is_content(new))
        TRY(refresh_content(refresher, path, is_content(old) ? old : &no_file,
                            is_content(new) ? new : &no_file));
    return S_ISDIR(old->mode) != S_ISDIR(new->mode)
               ? refresh_directory(refresher, path, S_ISDIR(new->mode))
               : 0;
}

/* The origin's build outputs were not made from our sources, and must look older than those. */
static int outdate_outputs(void *context, const struct difference *difference)
{
    const struct refresher *refresher = context;
    const struct inode *ours = difference->new;
    int verdict = TRY(selection_judge(refresher->request->selection, difference->where.path,
                                      ours && S_ISDIR(ours->mode)));
    if (verdict != SELECTED)
        return DIFF_PRUNE;
    return ours && S_ISREG(ours->mode)
               ? graft_stamp(refresher->graft, ours->id, (struct timespec){.tv_sec = INT64_MAX})
               : 0;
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
static int is_occupied(const struct tree *tree, const char *repository)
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

static int catch_up(const struct refresher *refresher, const char *repository)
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
    if (TRY(is_occupied(request->ours, repository)))
        return 0;
    TRY(yield_to_git(request, repository));
    return request->catch_up(request->context, refresher->graft,
                             &(struct origin_move){repository, ours.branch.data, theirs.branch.data,
                                                   ours.commit.data, theirs.commit.data,
                                                   buf_text(&then.commit)});
}

int refresh_passed_over(struct refresh_request *request, struct graft *graft)
{
    static const struct tree_path project = {AREA_PROJECT, ""};
    AUTO(refresher_release) struct refresher refresher = {.request = request, .graft = graft};
    TRY(diff_trees(request->synced, graft->source, project, DIFF_CONTENT, refresh_path,
                   &refresher));
    for (size_t i = strings_count(&refresher.emptied); i-- > 0;)
        TRY(edit_prune(graft, strings_array(&refresher.emptied)[i]));
    ARRAY_EACH (repository, &refresher.own_heads)
        TRY(request->catch_up ? catch_up(&refresher, *repository) : 0);
    ARRAY_EACH (repository, &refresher.diverged)
        TRY(origin_branches_offer(graft, *repository));
    if (!request->refreshed)
        return 0;
    AUTO_TREE struct tree merged;
    tree_clone(graft->tree, &merged);
    return diff_trees(graft->source, &merged, project, DIFF_CONTENT, outdate_outputs, &refresher);
}
