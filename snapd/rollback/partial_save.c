/*
 * What fills a disk is large or numerous, and what somebody has typed is neither. So files that
 * were there already come first, then new ones. A database stays as it was saved.
 */
#include "snapd/rollback/partial_save.h"

#include "fs/merge/database.h"
#include "fs/store/reserve.h"
#include "fs/store/upkeep.h"

#define PATH_COST (4 * KIB) /* of its nodes */

struct partial_save {
    struct graft graft;
    const struct tree *saved;
    uint64_t room;
    bool takes_new;
};

static int take_if_small(void *context, const struct difference *difference)
{
    struct partial_save *partial = context;
    const struct inode *new = difference->new;
    if (!new || S_ISDIR(new->mode) || partial->takes_new != !difference->old)
        return 0;
    uint64_t cost = PATH_COST + new->allocated;
    if (cost > partial->room / 2)
        return 0;
    AUTO_BUF struct buf path = {0};
    struct database_sides sides = {NULL, partial->saved, partial->graft.source,
                                   &partial->graft.memo};
    if (TRY(database_find(&sides, difference->where, &path)))
        return 0;
    partial->room -= cost;
    return graft_path(&partial->graft, difference->where);
}

static int take_small_changes(struct partial_save *partial, bool takes_new)
{
    partial->takes_new = takes_new;
    return diff_all_areas(partial->saved, partial->graft.source, DIFF_CONTENT, take_if_small,
                          partial);
}

int save_partially(const struct tree *tree, const struct tree_state *saved, struct tree_state *out)
{
    struct store *store = tree->pool->store;
    AUTO_TREE struct tree old, kept;
    tree_open(tree->pool, saved, &old);
    tree_clone(&old, &kept);
    kept.next_number = tree->next_number;
    struct partial_save work = {
        {.tree = &kept, .source = tree}, &old, store_lendable(store), false};
    int r = take_small_changes(&work, false)
                ?: take_small_changes(&work, true) ?: graft_finish(&work.graft);
    graft_release(&work.graft);
    store_borrow_begin(store);
    r = r ?: tree_seal(&kept, out);
    store_borrow_end(store);
    if (is_for_lack_of_space(r))
        *out = *saved;
    return is_for_lack_of_space(r) ? 0 : r;
}
