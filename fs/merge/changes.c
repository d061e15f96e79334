#include "fs/merge/changes.h"

#include "fs/base/directory.h"
#include "fs/merge/diff.h"

enum {
    ADDITIONS_LIMIT = 1000,
    GROUP_LISTED = 3 /* so many new files in an ignored directory are named one by one */
};

struct collector {
    struct changes *changes;
    struct selection *selection;
    struct buf group; /* the outermost ignored directory that the walk is in, or was in last */
    size_t grouped;   /* its new files so far */
};

void changes_release(struct changes *changes)
{
    ARRAY_FREE_OWNING(&changes->files, path);
    ARRAY_FREE_OWNING(&changes->directories, path);
}

int changes_add(struct file_changes *list, const char *path, const struct inode *old,
                const struct inode *new)
{
    struct file_change change = {
        .path = strdup(path), .old = inode_summarize(old), .new = inode_summarize(new)};
    return ARRAY_PUSH_OWNING(list, path, change);
}

static const struct inode *only_if(bool wanted, const struct inode *inode)
{
    return wanted ? inode : &no_file;
}

static bool is_in_group(const struct collector *collector, const char *path)
{
    return collector->group.length && path_is_within(path, collector->group.data);
}

static int note_directory(struct collector *collector, const char *path, int verdict)
{
    if (is_in_group(collector, path))
        return 0;
    int ignored =
        verdict == PASSED_OVER ? 1 : ignore_test_contents(&collector->selection->ignore, path);
    if (ignored <= 0)
        return ignored;
    collector->grouped = 0;
    buf_resize(&collector->group, 0);
    return buf_printf(&collector->group, "%s", path);
}

static int note_addition(struct collector *collector, const char *path)
{
    struct strings *list = &collector->changes->passed_over->additions;
    bool in_group = is_in_group(collector, path);
    if (!in_group || collector->grouped < GROUP_LISTED) {
        if (strings_count(list) >= ADDITIONS_LIMIT)
            return 0;
        collector->grouped += in_group;
        return strings_add(list, path);
    }
    if (collector->grouped++ > GROUP_LISTED)
        return 0;
    for (int i = 0; i < GROUP_LISTED; i++)
        strings_pop(list);
    return strings_printf(list, "%s/", collector->group.data);
}

static int collect_file(struct collector *collector, const char *path, const struct inode *old,
                        const struct inode *new)
{
    struct changes *changes = collector->changes;
    int verdict = TRY(selection_judge(collector->selection, path, false));
    bool is_new = !is_present(old) || S_ISDIR(old->mode);
    old = only_if(is_content(old), old);
    new = only_if(is_content(new), new);
    if (changes->passed_over)
        changes->passed_over->count +=
            verdict == PASSED_OVER || (verdict == SELECTED && !is_present(old) && !is_present(new));
    if (verdict != SELECTED)
        return verdict == PASSED_OVER && is_new && changes->passed_over
                   ? note_addition(collector, path)
                   : 0;
    int same = TRY(content_alike(changes->old, old, changes->new, new));
    return same ? 0 : changes_add(&changes->files, path, old, new);
}

static int collect_directory(struct collector *collector, const char *path, const struct inode *old,
                             const struct inode *new)
{
    struct changes *changes = collector->changes;
    int verdict = TRY(selection_judge(collector->selection, path, true));
    if (changes->passed_over && (verdict == PASSED_OVER || verdict == SELECTED))
        TRY(note_directory(collector, path, verdict));
    if (verdict == SELECTED && is_present(old) != is_present(new) && *path)
        return changes_add(&changes->directories, path, old, new);
    return verdict <= ON_THE_WAY || (verdict == PASSED_OVER && changes->passed_over) ? 0
                                                                                     : DIFF_PRUNE;
}

static int collect(void *context, const struct difference *difference)
{
    const struct changes *changes = ((struct collector *)context)->changes;
    const char *path = difference->where.path;
    struct difference own = {{changes->area, path}, difference->old, difference->new};
    if (!TRY(diff_drop_generated(changes->old, changes->new, &own)))
        return DIFF_PRUNE;
    const struct inode *old = own.old ?: &no_file, *new = own.new ?: &no_file;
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

static int walk(struct changes *changes, struct selection *selection)
{
    struct collector collector = {changes, selection, {0}, 0};
    changes_release(changes);
    if (changes->passed_over) {
        changes->passed_over->count = 0;
        strings_free(&changes->passed_over->additions);
    }
    int r = diff_trees(changes->old, changes->new, (struct tree_path){AREA_PROJECT, ""},
                       DIFF_CONTENT, collect, &collector);
    buf_free(&collector.group);
    return r;
}

int changes_collect(struct changes *changes, struct selection *selection)
{
    TRY(walk(changes, selection));
    int moved = selection->ignore.rules ? moves_follow(changes, selection) : 0;
    TRY(moved > 0 ? walk(changes, selection) : moved);
    ARRAY_SORT(&changes->files, compare_paths);
    ARRAY_SORT(&changes->directories, compare_paths);
    return 0;
}

struct file_change *changes_find(const struct changes *changes, const char *path)
{
    return ARRAY_FIND(&changes->files, &(struct file_change){.path = (char *)path}, compare_paths);
}

int change_kind(const struct changes *changes, const struct file_change *change, const char **out)
{
    int same = TRY(
        content_equal(changes->old, INODE_OF(change->old), changes->new, INODE_OF(change->new)));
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
