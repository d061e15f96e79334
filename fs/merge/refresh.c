/*
 * Each file that the origin has changed gets a treatment. The files of a database all stay, or all
 * come. refresh_git.c decides for git data.
 */
#include "fs/merge/refresh.h"

#include "fs/base/map.h"
#include "fs/merge/edit.h"
#include "fs/merge/refresh_git.h"

struct refresher {
    struct refresh_request *request;
    struct graft *graft;
    struct git_refresher git;
    struct strings emptied; /* directories that the origin has no more */
    struct map verdicts;    /* by the key of a database: one more than its verdict */
    struct database_memo memo;
};

static void refresher_release(struct refresher *refresher)
{
    git_refresher_release(&refresher->git);
    strings_free(&refresher->emptied);
    database_memo_release(&refresher->memo);
    map_free(&refresher->verdicts);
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
                        : wanted            ? git_refresher_treat(&refresher->git, path, false)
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
    int treatment =
        TRY(verdict == GIT_DATA ? git_refresher_treat(&refresher->git, path, !is_present(new))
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

int refresh_passed_over(struct refresh_request *request, struct graft *graft)
{
    static const struct tree_path project = {AREA_PROJECT, ""};
    AUTO(refresher_release)
    struct refresher refresher = {request, graft, .git = {.request = request, .graft = graft}};
    TRY(diff_trees(request->synced, graft->source, project, DIFF_CONTENT, refresh_path,
                   &refresher));
    for (size_t i = strings_count(&refresher.emptied); i-- > 0;)
        TRY(edit_prune(graft, strings_array(&refresher.emptied)[i]));
    TRY(git_refresher_finish(&refresher.git));
    if (!request->refreshed)
        return 0;
    AUTO_TREE struct tree merged;
    tree_clone(graft->tree, &merged);
    return diff_trees(graft->source, &merged, project, DIFF_CONTENT, outdate_outputs, &refresher);
}
