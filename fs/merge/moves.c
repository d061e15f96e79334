/* A move keeps the inode, or else the content, as `cp` and `rm` do. */
#include "fs/merge/changes.h"

#include "fs/merge/diff.h"

struct follower {
    const struct changes *changes;
    struct selection *selection;
    struct map inodes;   /* of the deleted files: one more than their place among the changes */
    struct map sizes;    /* of the same */
    struct changes pool; /* where renames are sought: files that went, came or were passed over */
};

static void follower_release(struct follower *follower)
{
    map_free(&follower->inodes);
    map_free(&follower->sizes);
    changes_release(&follower->pool);
}

static int list_deleted(struct follower *follower)
{
    uint64_t place = 0;
    ARRAY_EACH (change, &follower->changes->files) {
        place++;
        if (is_present(&change->new))
            continue;
        TRY(map_set(&follower->inodes, change->old.id, place));
        TRY(change->old.size ? map_set(&follower->sizes, change->old.size, 1) : 0);
    }
    return 0;
}

/* The deleted file that has the same inode, or NULL. */
static const struct file_change *same_inode(const struct follower *follower,
                                            const struct inode *inode)
{
    uint64_t place = map_get(&follower->inodes, inode->id);
    const struct file_change *change = place ? &follower->changes->files.items[place - 1] : NULL;
    return change && inode_is_same(INODE_OF(change->old), inode) ? change : NULL;
}

static int add_candidate(void *context, const struct difference *difference)
{
    struct follower *follower = context;
    const struct inode *new = difference->new;
    if (!new)
        return DIFF_PRUNE;
    if (!is_content(new) ||
        !(same_inode(follower, new) || (new->size &&map_get(&follower->sizes, new->size))))
        return 0;
    if (TRY(selection_judge(follower->selection, difference->where.path, false)) != PASSED_OVER)
        return 0;
    return changes_add(&follower->pool.files, difference->where.path, &no_file, new);
}

static int follow(const struct follower *follower, const struct file_change *to)
{
    struct selection *selection = follower->selection;
    const struct file_change *from = same_inode(follower, INODE_OF(to->new));
    if (!from && to->partner && to->similarity == 100)
        from = to->partner;
    if (!from)
        return 0;
    /* An ignored file that it replaced, such as .env, is the other side's own. The source stays. */
    struct inode replaced;
    TRY(content_find(follower->changes->old, to->path, &replaced));
    if (is_content(&replaced) || selection_bars(selection, to->path, false))
        return strings_add(&selection->withheld, from->path) ?: 1;
    return strings_add(&selection->admitted, to->path) ?: 1;
}

/* Leaves in the pool, after the candidates, the deletions that are no renames among the changes. */
static int add_lost(struct follower *follower)
{
    const struct changes *changes = follower->changes;
    AUTO_CHANGES struct changes selected = {.old = changes->old, .new = changes->new};
    ARRAY_EACH (change, &changes->files)
        if (!is_present(&change->old) || !is_present(&change->new))
            TRY(changes_add(&selected.files, change->path, INODE_OF(change->old),
                            INODE_OF(change->new)));
    TRY(changes_find_renames(&selected));
    ARRAY_EACH (change, &selected.files)
        if (change->partner && !is_present(&change->new))
            TRY(map_set(&follower->inodes, change->old.id, 0));
        else if (!is_present(&change->new))
            TRY(changes_add(&follower->pool.files, change->path, INODE_OF(change->old), &no_file));
    return 0;
}

int moves_follow(const struct changes *changes, struct selection *selection)
{
    AUTO(follower_release)
    struct follower follower = {changes, selection,
                                .pool = {.old = changes->old, .new = changes->new}};
    TRY(list_deleted(&follower));
    if (!follower.inodes.count)
        return 0;
    TRY(diff_trees(changes->old, changes->new, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                   add_candidate, &follower));
    size_t candidates = follower.pool.files.count;
    if (!candidates)
        return 0;
    TRY(add_lost(&follower));
    TRY(changes_find_renames(&follower.pool));
    int any = 0;
    for (size_t i = 0; i < candidates; i++)
        any |= TRY(follow(&follower, &follower.pool.files.items[i]));
    strings_sort(&selection->admitted);
    strings_sort(&selection->withheld);
    return any;
}
