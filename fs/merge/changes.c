#include "fs/merge/changes.h"

#include "fs/base/directory.h"
#include "fs/merge/diff.h"

enum {
    UNIGNORED_LIMIT = 1000 /* each costs later merges a search for its own base */
};

struct collector {
    struct changes *changes;
    struct selection *selection;
    struct ignore *new_rules;
};

static void free_list(struct buf *list)
{
    BUF_EACH (struct file_change, change, list)
        free(change->path);
    buf_free(list);
}

void changes_release(struct changes *changes)
{
    free_list(&changes->files);
    free_list(&changes->directories);
}

static int add(struct buf *list, const char *path, const struct inode *old, const struct inode *new)
{
    struct file_change change = {.path = strdup(path), .old = *old, .new = *new};
    if (change.path && buf_add(list, &change, sizeof(change)) == 0)
        return 0;
    free(change.path);
    return -ENOMEM;
}

static const struct inode *only_if(bool wanted, const struct inode *inode)
{
    return wanted ? inode : &no_file;
}

static int note_if_unignored(const struct collector *collector, const char *path, bool directory)
{
    struct buf *list = collector->changes->unignored;
    if (!list || strings_count(list) == UNIGNORED_LIMIT ||
        (list->length && path_is_within(path, *BUF_LAST(list, char *))))
        return 0;
    int was = ignore_test(&collector->selection->ignore, path, directory);
    int is = was > 0 ? ignore_test(collector->new_rules, path, directory) : was;
    return is < 0 ? is : was && !is ? strings_add(list, path) : 0;
}

static int collect_file(const struct collector *collector, const char *path,
                        const struct inode *old, const struct inode *new)
{
    struct changes *changes = collector->changes;
    int verdict = selection_judge(collector->selection, path, false);
    TRY(verdict);
    changes->skipped += verdict == PASSED_OVER;
    if (verdict != SELECTED)
        return verdict == PASSED_OVER ? note_if_unignored(collector, path, false) : 0;
    old = only_if(is_content(old), old);
    new = only_if(is_content(new), new);
    changes->skipped += !is_present(old) && !is_present(new);
    int same = content_alike(changes->old, old, changes->new, new);
    return same ? same < 0 ? same : 0 : add(&changes->files, path, old, new);
}

static int collect_directory(const struct collector *collector, const char *path,
                             const struct inode *old, const struct inode *new)
{
    struct changes *changes = collector->changes;
    int verdict = selection_judge(collector->selection, path, true);
    TRY(verdict);
    if (verdict == PASSED_OVER)
        TRY(note_if_unignored(collector, path, true));
    if (verdict == SELECTED && is_present(old) != is_present(new) && *path)
        return add(&changes->directories, path, old, new);
    return verdict <= ON_THE_WAY || (verdict == PASSED_OVER && changes->counts_skipped)
               ? 0
               : DIFF_PRUNE;
}

static int collect(void *context, const struct difference *difference)
{
    const char *path = difference->where.path;
    const struct inode *old = only_if(difference->old, difference->old),
                       *new = only_if(difference->new, difference->new);
    if ((is_present(old) && !S_ISDIR(old->mode)) || (is_present(new) && !S_ISDIR(new->mode)))
        TRY(collect_file(context, path, old, new));
    if (!S_ISDIR(old->mode) && !S_ISDIR(new->mode))
        return 0;
    return collect_directory(context, path, only_if(S_ISDIR(old->mode), old),
                             only_if(S_ISDIR(new->mode), new));
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file_change *)a)->path, ((const struct file_change *)b)->path);
}

int changes_collect(struct changes *changes, struct selection *selection)
{
    AUTO(ignore_release) struct ignore new_rules = {.rules = changes->new};
    TRY(diff_trees(changes->old, changes->new, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                   collect, &(struct collector){changes, selection, &new_rules}));
    buf_sort(&changes->files, sizeof(struct file_change), compare_paths);
    buf_sort(&changes->directories, sizeof(struct file_change), compare_paths);
    return 0;
}

struct file_change *changes_find(const struct changes *changes, const char *path)
{
    return bsearch(&(struct file_change){.path = (char *)path}, buf_text(&changes->files),
                   BUF_COUNT(&changes->files, struct file_change), sizeof(struct file_change),
                   compare_paths);
}

int change_kind(const struct changes *changes, const struct file_change *change, const char **out)
{
    int same = content_equal(changes->old, &change->old, changes->new, &change->new);
    TRY(same);
    if (!is_present(&change->old))
        *out = change->partner ? "renamed" : "added";
    else if (!is_present(&change->new))
        *out = change->partner ? NULL : "deleted";
    else if ((change->old.mode ^ change->new.mode) & S_IFMT)
        *out = "type";
    else
        *out = same ? "mode" : "modified";
    return 0;
}
