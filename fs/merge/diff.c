/*
 * The items that differ are found first, skipping shared subtrees. Each marks its way up to the
 * root, through the links to parents. Then both trees are walked down together, by path. Where a
 * directory has the same number on both sides, only its marked names can differ; any other
 * directory is compared whole.
 */
#include "fs/merge/diff.h"

#include "fs/base/clock.h"
#include "fs/base/map.h"
#include "fs/tree/file.h"
#include "fs/tree/generated.h"
#include "fs/tree/twins.h"
#include "fs/tree/xattr.h"

/* The mark of an inode that changed, or that has a change below it. */
enum {
    NO_NAMES = 1,
    FIRST_NAMES, /* plus the index of the list of its entries that are marked */
};

struct differ {
    const struct tree *old, *new;
    enum area area;
    enum diff_mode mode;
    diff_visitor *visit;
    void *context;
    struct map marks; /* by file_id */
    ARRAY(struct strings) names;
    struct file_ids pending; /* marked, but their own names are not yet */
    struct buf path;
};

static void differ_free(struct differ *differ)
{
    ARRAY_EACH (list, &differ->names)
        strings_free(list);
    ARRAY_FREE(&differ->names);
    ARRAY_FREE(&differ->pending);
    map_free(&differ->marks);
    buf_free(&differ->path);
}

static int mark(struct differ *differ, file_id id, const char *name)
{
    uint64_t found = map_get(&differ->marks, id);
    if (!found)
        TRY(ARRAY_PUSH(&differ->pending, id) ?: map_set(&differ->marks, id, NO_NAMES));
    if (!name)
        return 0;
    if (found < FIRST_NAMES) {
        found = FIRST_NAMES + differ->names.count;
        TRY(ARRAY_PUSH(&differ->names, (struct strings){0}) ?: map_set(&differ->marks, id, found));
    }
    return strings_add(&differ->names.items[found - FIRST_NAMES], name);
}

static int mark_link(void *differ, const struct entry *entry)
{
    return mark(differ, entry->directory, entry->name);
}

/*
 * Marks the way up at once, while the inode's leaf is in the cache. A name that only the old tree
 * has is a changed entry, and so is marked by itself.
 */
static int mark_change(void *context, const struct item_change *change)
{
    struct differ *differ = context;
    TRY(mark(differ, change->id, change->name));
    while (differ->pending.count)
        TRY(entry_list_links(differ->new, differ->pending.items[--differ->pending.count], mark_link,
                             differ));
    return 0;
}

int diff_alike(const struct tree *old_tree, const struct inode *old, const struct tree *new_tree,
               const struct inode *new)
{
    if (old->mode != new->mode || old->uid != new->uid || old->gid != new->gid ||
        old->device != new->device || (!S_ISDIR(new->mode) && old->size != new->size))
        return 0;
    int same = xattr_same(old_tree, old->id, new_tree, new->id);
    return same <= 0 || S_ISDIR(new->mode) ? same : file_same_content(old_tree, old, new_tree, new);
}

static int alike(const struct differ *differ, const struct inode *old, const struct inode *new)
{
    if (!old || !new)
        return 0;
    if (differ->mode == DIFF_TIMES_TOO && !same_time(old->mtime, new->mtime))
        return 0;
    if (differ->mode >= DIFF_LINKS_TOO && !S_ISDIR(new->mode) && !inode_is_same(old, new) &&
        TRY(has_other_names(differ->old, old) ?: has_other_names(differ->new, new)))
        return 0;
    return diff_alike(differ->old, old, differ->new, new);
}

/* Points `out` at `storage`, or at NULL if a lookup found nothing. */
static int optional(int result, struct inode *storage, const struct inode **out)
{
    *out = result == 0 ? storage : NULL;
    return is_missing_path(result) ? 0 : result;
}

static int find_child(const struct tree *tree, const struct inode *directory, const char *name,
                      struct inode *storage, const struct inode **out)
{
    return optional(directory ? entry_lookup(tree, directory->id, name, storage) : -ENOENT, storage,
                    out);
}

static int compare(struct differ *differ, const struct inode *old, const struct inode *new,
                   unsigned depth);

/* A side that is no directory is NULL. */
static int compare_entries(struct differ *differ, const struct inode *old, const struct inode *new,
                           struct strings *names, unsigned depth)
{
    strings_sort_unique(names);
    size_t length = differ->path.length;
    ARRAY_EACH (name, names) {
        struct inode storage[2];
        const struct inode *old_child, *new_child;
        TRY(find_child(differ->old, old, *name, &storage[0], &old_child));
        TRY(find_child(differ->new, new, *name, &storage[1], &new_child));
        TRY(path_join(&differ->path, *name));
        int r = compare(differ, old_child, new_child, depth + 1);
        if (r != 0)
            return r;
        buf_resize(&differ->path, length);
    }
    return 0;
}

static int compare(struct differ *differ, const struct inode *old, const struct inode *new,
                   unsigned depth)
{
    bool same_number = old && new && old->id == new->id;
    uint64_t marked = same_number ? map_get(&differ->marks, new->id) : 0;
    if ((!old && !new) || (same_number && !marked))
        return 0;
    if (depth > DEPTH_LIMIT + 1)
        return -ETOODEEP;
    struct difference difference = {{differ->area, buf_text(&differ->path)}, old, new};
    int r = TRY(alike(differ, old, new)) ? 0 : differ->visit(differ->context, &difference);
    if (r != 0)
        return r == DIFF_PRUNE ? 0 : r;

    old = old && S_ISDIR(old->mode) ? old : NULL;
    new = new &&S_ISDIR(new->mode) ? new : NULL;
    if (marked == NO_NAMES)
        return 0;
    if (marked)
        return compare_entries(differ, old, new, &differ->names.items[marked - FIRST_NAMES], depth);
    AUTO_STRINGS struct strings names = {0};
    if (old)
        TRY(entry_names(differ->old, old->id, &names));
    if (new)
        TRY(entry_names(differ->new, new->id, &names));
    return compare_entries(differ, old, new, &names, depth);
}

int diff_trees(const struct tree *old, const struct tree *new, struct tree_path top,
               enum diff_mode mode, diff_visitor *visit, void *context)
{
    AUTO(differ_free)
    struct differ differ = {
        .old = old, .new = new, .area = top.area, .mode = mode, .visit = visit, .context = context};
    struct inode storage[2];
    const struct inode *old_top, *new_top;
    TRY(optional(path_lookup(old, top, &storage[0]), &storage[0], &old_top));
    TRY(optional(path_lookup(new, top, &storage[1]), &storage[1], &new_top));
    if (old_top && new_top && !S_ISDIR(old_top->mode) && !S_ISDIR(new_top->mode))
        TRY(mark(&differ, new_top->id, NULL)); /* one file is compared directly */
    else if (old_top && new_top)
        TRY(tree_compare(old, new, top.area, mark_change, &differ));
    TRY(buf_printf(&differ.path, "%s", top.path));
    return compare(&differ, old_top, new_top, 0);
}

int diff_all_areas(const struct tree *old, const struct tree *new, enum diff_mode mode,
                   diff_visitor *visit, void *context)
{
    int r = 0;
    for (enum area area = 0; area < AREA_COUNT && r == 0; area++)
        r = diff_trees(old, new, (struct tree_path){area, ""}, mode, visit, context);
    return r;
}

int diff_drop_generated(const struct tree *old, const struct tree *new,
                        struct difference *difference)
{
    struct tree_path where = difference->where;
    const struct inode *before = difference->old, *after = difference->new;
    if (before && after && S_ISDIR(before->mode) && S_ISDIR(after->mode))
        return 1; /* a mount point may stand for a directory that a merge has brought since */
    if (difference->old && TRY(is_generated(old, where, difference->old)))
        difference->old = NULL;
    if (difference->new &&TRY(is_generated(new, where, difference->new)))
        difference->new = NULL;
    if (!difference->old || !difference->new)
        return difference->old || difference->new;
    return !TRY(generated_is_appended_to(old, where, difference->old, difference->new)
                    ?: generated_is_appended_to(new, where, difference->new, difference->old));
}

struct own_walk {
    const struct tree *old, *new;
    diff_visitor *visit;
    void *context;
};

static int visit_if_own(void *context, const struct difference *difference)
{
    const struct own_walk *walk = context;
    struct difference own = *difference;
    return TRY(diff_drop_generated(walk->old, walk->new, &own)) ? walk->visit(walk->context, &own)
                                                                : DIFF_PRUNE;
}

int diff_own_files(const struct tree *old, const struct tree *new, struct tree_path top,
                   diff_visitor *visit, void *context)
{
    return diff_trees(old, new, top, DIFF_CONTENT, visit_if_own,
                      &(struct own_walk){old, new, visit, context});
}

int diff_stop_at_first(void *context, const struct difference *difference)
{
    (void)context;
    (void)difference;
    return 1;
}
