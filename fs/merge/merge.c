/*
 * The work is that of their changes; ours is only looked up at those paths. Renames are sought on a
 * side only if it lacks a file that the other side changed.
 *
 * Each of their changes becomes a job: three versions of one file, and the path that it ends up at.
 * Everything that goes is removed before anything is put, so that a file can take the place of a
 * directory or the reverse, and whatever is still in the way by then is a conflict.
 */
#include "fs/merge/merge.h"

#include "fs/merge/edit.h"
#include "fs/merge/merger.h"

enum {
    WITHHELD_LIMIT = 100 /* that are listed; each costs later merges a search for its own base */
};

void merge_release(struct merge *merge)
{
    ARRAY_FREE_OWNING(&merge->conflicts, path);
    strings_free(&merge->passed_over.additions);
    strings_free(&merge->withheld);
}

static void merger_release(struct merger *merger)
{
    changes_release(&merger->their_changes);
    changes_release(&merger->our_changes);
    ARRAY_FREE(&merger->jobs);
    map_free(&merger->databases);
    database_memo_release(&merger->memo);
    strings_free(&merger->paths);
}

static int find_ours(const struct merger *merger, const char *path, struct inode *out)
{
    TRY(content_find(merger->ours, path, out));
    if (!is_content(out))
        *out = (struct inode){0};
    return 0;
}

/* Their selection, as our rules would have made it. */
static struct selection our_selection(const struct merger *merger)
{
    const struct ignore *theirs = &merger->selection->ignore;
    return (struct selection){.ignore = {.rules = theirs->rules ? merger->ours : NULL,
                                         .former = merger->base,
                                         .sides = {merger->ours, merger->theirs},
                                         .outer = theirs->outer}};
}

/* Returns 1 if we ignore a file that they changed, and have made another change to it. */
static int is_our_ignored_work(const struct merger *merger, struct selection *by_ours,
                               const struct file_change *change)
{
    struct inode ours;
    TRY(find_ours(merger, change->path, &ours));
    int same = content_alike(merger->base, INODE_OF(change->old), merger->ours, &ours)
                   ?: content_alike(merger->theirs, INODE_OF(change->new), merger->ours, &ours);
    if (same || !is_present(&ours) ||
        strings_contain_sorted(&merger->selection->admitted, change->path))
        return same < 0 ? same : 0;
    return TRY(selection_judge(by_ours, change->path, false)) == PASSED_OVER;
}

/* Such a file is passed over rather than fought over. */
static int withhold_our_ignored_work(struct merger *merger)
{
    AUTO_SELECTION struct selection by_ours = our_selection(merger);
    struct file_changes *files = &merger->their_changes.files;
    struct merge *merge = merger->merge;
    by_ours.paths = merger->selection->paths;
    ARRAY_EACH (change, files) {
        if (!by_ours.ignore.rules || !TRY(is_our_ignored_work(merger, &by_ours, change)))
            continue;
        TRY(strings_add(&merger->selection->withheld, change->path));
        if (strings_count(&merge->withheld) < WITHHELD_LIMIT)
            TRY(strings_add(&merge->withheld, change->path));
    }
    strings_sort(&merger->selection->withheld);
    return merge->withheld.count ? changes_collect(&merger->their_changes, merger->selection) : 0;
}

static int find_renames(struct merger *merger)
{
    bool we_lack = false, they_lack = false;
    ARRAY_EACH (change, &merger->their_changes.files) {
        struct inode ours;
        if (!is_present(&change->old))
            continue;
        TRY(find_ours(merger, change->path, &ours));
        int same = TRY(content_alike(merger->base, INODE_OF(change->old), merger->ours, &ours));
        we_lack |= !is_present(&ours);
        they_lack |= !same && !is_present(&change->new);
    }
    if (they_lack)
        TRY(changes_find_renames(&merger->their_changes));
    if (!we_lack)
        return 0;
    AUTO_SELECTION struct selection everywhere = our_selection(merger);
    return changes_collect(&merger->our_changes, &everywhere)
               ?: changes_find_renames(&merger->our_changes);
}

/* As if the file had no past: it meets only what we have at its path. */
static int plan_addition(struct merger *merger, const struct file_change *added)
{
    struct job job = {.path = added->path, .theirs = *INODE_OF(added->new)};
    return find_ours(merger, job.path, &job.ours) ?: merger_add_job(merger, job);
}

/* Our renamed version of a file of the base, or NULL. */
static const struct file_change *our_rename(const struct merger *merger, const char *path)
{
    const struct file_change *change = changes_find(&merger->our_changes, path);
    return change ? change->partner : NULL;
}

static int plan_rename(struct merger *merger, const struct file_change *from)
{
    const struct file_change *to = from->partner, *ours_to = our_rename(merger, from->path);
    struct job job = {.path = to->path, .base = *INODE_OF(from->old), .theirs = *INODE_OF(to->new)};
    struct inode there;
    TRY(find_ours(merger, from->path, &job.ours));
    TRY(find_ours(merger, to->path, &there));
    if (!is_present(&job.ours) && is_present(&there) &&
        (!ours_to || strcmp(ours_to->path, to->path) == 0)) {
        job.ours = there;
        return merger_add_job(merger, job);
    }
    if (!is_present(&job.ours))
        return merger_conflict(merger, to->path, ours_to ? "rename/rename" : "rename/delete")
                   ?: plan_addition(merger, to);
    if (is_present(&there))
        return 1; /* not as a rename, then */
    job.moved = true;
    return edit_remove(merger->graft, from->path) ?: merger_add_job(merger, job);
}

/* Permissions that git does not keep vary with the umask, and do not stand against a deletion. */
static int is_unedited(const struct merger *merger, const struct inode *base,
                       const struct tree *tree, const struct inode *inode)
{
    return (base->mode ^ inode->mode) & S_IXUSR ? 0
                                                : content_equal(merger->base, base, tree, inode);
}

static int plan_deletion(struct merger *merger, const struct file_change *deleted)
{
    const struct file_change *ours_to = our_rename(merger, deleted->path);
    struct inode ours;
    TRY(find_ours(merger, deleted->path, &ours));
    if (!is_present(&ours))
        return ours_to && !changes_find(&merger->their_changes, ours_to->path)
                   ? merger_conflict(merger, ours_to->path, "rename/delete")
                   : 0;
    return TRY(is_unedited(merger, INODE_OF(deleted->old), merger->ours, &ours))
               ? edit_remove(merger->graft, deleted->path)
               : merger_conflict(merger, deleted->path, "edit/delete");
}

static int plan_edit(struct merger *merger, const struct file_change *edited)
{
    const struct file_change *ours_to = our_rename(merger, edited->path);
    AUTO_BUF struct buf database = {0};
    bool is_database =
        ours_to && TRY(database_find(&(struct database_sides){.ours = merger->ours},
                                     (struct tree_path){AREA_PROJECT, ours_to->path}, &database));
    bool follows = ours_to && !is_database && !changes_find(&merger->their_changes, ours_to->path);
    struct job job = {.path = follows ? ours_to->path : edited->path,
                      .base = *INODE_OF(edited->old),
                      .theirs = *INODE_OF(edited->new)};
    TRY(find_ours(merger, job.path, &job.ours));
    if (is_present(&job.ours))
        return merger_add_job(merger, job);
    if (TRY(is_unedited(merger, INODE_OF(edited->old), merger->theirs, INODE_OF(edited->new))))
        return 0;
    return merger_conflict(merger, job.path, "edit/delete") ?: merger_add_job(merger, job);
}

static int plan(struct merger *merger, const struct file_change *change)
{
    if (TRY(merger_plan_database(merger, change->path)))
        return 0;
    bool renamed = change->partner && !TRY(merger_plan_database(merger, change->partner->path));
    if (!is_present(&change->old))
        return renamed ? 0 : plan_addition(merger, change);
    if (is_present(&change->new))
        return plan_edit(merger, change);
    if (!renamed)
        return plan_deletion(merger, change);
    if (!TRY(plan_rename(merger, change)))
        return 0;
    return plan_deletion(merger, change) ?: plan_addition(merger, change->partner);
}

static int keep_ours(const struct merger *merger, const struct job *job, mode_t mode)
{
    return job->moved || mode != plain_mode(&job->ours)
               ? edit_share(merger->graft, job->path, mode, whole_file(merger->ours, &job->ours))
               : 0;
}

static int take_theirs(const struct merger *merger, const struct job *job, mode_t mode)
{
    return edit_share(merger->graft, job->path, mode, whole_file(merger->theirs, &job->theirs));
}

static int keep_both(const struct merger *merger, const struct job *job, const char *kind)
{
    AUTO_BUF struct buf beside = {0};
    TRY(merger_conflict(merger, job->path, kind));
    TRY(keep_ours(merger, job, plain_mode(&job->ours)));
    TRY(merger_name_beside(merger, job->path, strlen(job->path), &beside));
    return edit_share(merger->graft, beside.data, plain_mode(&job->theirs),
                      whole_file(merger->theirs, &job->theirs));
}

static int merge_lines(const struct merger *merger, const struct job *job, mode_t mode)
{
    AUTO_TEXT struct text base = text_of_file(merger->base, &job->base),
                          ours = text_of_file(merger->ours, &job->ours),
                          theirs = text_of_file(merger->theirs, &job->theirs);
    if (max_u64(base.size, max_u64(ours.size, theirs.size)) > TEXT_LIMIT || text_is_binary(&base) ||
        text_is_binary(&ours) || text_is_binary(&theirs))
        return base.failure ?: ours.failure ?: theirs.failure ?: keep_both(merger, job, "binary");
    AUTO_SPOOL struct spool spool = spool_new(merger->ours->pool->store);
    if (TRY(text_merge(&base, &ours, &theirs, merger->merge->labels, sink_of_spool(&spool))))
        TRY(merger_conflict(merger, job->path, is_present(&job->base) ? "content" : "add/add"));
    AUTO_TEXT struct text merged = text_of_spool(&spool, 0);
    if (text_equal(&merged, text_whole(&merged), &ours, text_whole(&ours)))
        return merged.failure ?: ours.failure ?: keep_ours(merger, job, mode);
    return edit_write_text(merger->graft, job->path, mode, &merged);
}

/* Both sides have the file, with one type. */
static int merge_content(const struct merger *merger, const struct job *job)
{
    mode_t mode = job_merged_mode(job);
    int agreed = TRY(content_equal(merger->ours, &job->ours, merger->theirs, &job->theirs));
    if (agreed && !is_present(&job->base) && ((job->ours.mode ^ job->theirs.mode) & S_IXUSR))
        TRY(merger_conflict(merger, job->path, "mode"));
    if (agreed || TRY(content_equal(merger->base, &job->base, merger->theirs, &job->theirs)))
        return keep_ours(merger, job, mode);
    if (TRY(content_equal(merger->base, &job->base, merger->ours, &job->ours)))
        return take_theirs(merger, job, mode);
    return S_ISLNK(mode) ? keep_both(merger, job, "symlink") : merge_lines(merger, job, mode);
}

static int merge_file(const struct merger *merger, const struct job *job)
{
    if (job->settled)
        return take_theirs(merger, job, plain_mode(&job->theirs));
    if (is_present(&job->ours) && !((job->ours.mode ^ job->theirs.mode) & S_IFMT))
        return merge_content(merger, job);
    bool only_theirs = !is_present(&job->ours) ||
                       TRY(content_alike(merger->base, &job->base, merger->ours, &job->ours));
    return only_theirs ? take_theirs(merger, job, plain_mode(&job->theirs))
                       : keep_both(merger, job, "type");
}

static int perform(const struct merger *merger, const struct queued_job *queued)
{
    struct job job = {
        queued->path,  *INODE_OF(queued->base), *INODE_OF(queued->ours), *INODE_OF(queued->theirs),
        queued->moved, queued->settled};
    AUTO_BUF struct buf beside = {0};
    ssize_t obstacle = TRY(edit_obstacle(merger->graft->tree, job.path));
    if (obstacle) {
        TRY(merger_conflict_above(merger, job.path, (size_t)obstacle, "file/directory"));
        TRY(merger_name_beside(merger, job.path, (size_t)obstacle, &beside));
        job.path = beside.data;
    }
    return merge_file(merger, &job);
}

/* Those that they removed stay if we still have something in them. */
static int remove_directories(struct merger *merger)
{
    const struct file_changes *list = &merger->their_changes.directories;
    for (size_t i = list->count; i-- > 0;) {
        const struct file_change *change = &list->items[i];
        if (!TRY(merger_plan_database(merger, change->path)) && !is_present(&change->new))
            TRY(edit_prune(merger->graft, change->path));
    }
    return 0;
}

/* Other directories come with their files, so one that holds only ignored files does not. */
static int add_empty_directories(struct merger *merger)
{
    ARRAY_EACH (change, &merger->their_changes.directories) {
        if (!is_present(&change->new) || change->new.size)
            continue;
        int r = merger_plan_database(merger, change->path)
                    ?: edit_make_directory(merger->graft, change->path);
        TRY(r == -EEXIST || r == -ENOTDIR ? 0 : r);
    }
    return 0;
}

/* The jobs need only the paths, and the memory is wanted for the tree that they change. */
static int drop_file_changes(struct merger *merger, struct changes *changes)
{
    ARRAY_EACH (change, &changes->files)
        TRY(strings_adopt(&merger->paths, STEAL(change->path)));
    ARRAY_FREE(&changes->files);
    return 0;
}

int merge_trees(struct merge *merge, const struct merge_sides *sides, struct graft *graft)
{
    AUTO(merger_release)
    struct merger merger = {
        .merge = merge,
        .graft = graft,
        .base = sides->base,
        .ours = sides->ours,
        .theirs = graft->source,
        .selection = sides->selection,
        .watch = sides->watch,
        .their_changes = {.old = sides->base,
                          .new = graft->source,
                          .passed_over = &merge->passed_over},
        .our_changes = {.old = sides->base, .new = sides->ours},
    };
    TRY(changes_collect(&merger.their_changes, sides->selection));
    TRY(withhold_our_ignored_work(&merger));
    merge->offered = merger.their_changes.files.count || merger.their_changes.directories.count;
    TRY(find_renames(&merger));
    ARRAY_EACH (change, &merger.their_changes.files)
        TRY(plan(&merger, change));
    TRY(drop_file_changes(&merger, &merger.their_changes));
    TRY(drop_file_changes(&merger, &merger.our_changes));
    TRY(remove_directories(&merger));
    ARRAY_EACH (job, &merger.jobs)
        TRY(perform(&merger, job));
    return add_empty_directories(&merger);
}
