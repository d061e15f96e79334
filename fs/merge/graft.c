#include "fs/merge/graft.h"

#include "fs/base/clock.h"
#include "fs/tree/file.h"
#include "fs/tree/twins.h"
#include "fs/tree/xattr.h"

#define UNSTORED_LIMIT (24 * MIB) /* of changed nodes; one that changes again is stored twice */

struct changed {
    file_id id;
    struct timespec time;
};

void graft_release(struct graft *graft)
{
    map_free(&graft->copies);
    ARRAY_FREE(&graft->changed);
    map_free(&graft->databases);
    database_memo_release(&graft->memo);
}

/* No collection can take these objects: volume_edit() keeps it from gathering its roots. */
int graft_store_beyond(struct graft *graft, size_t limit)
{
    struct tree *tree = graft->tree;
    size_t unstored = 0;
    for (enum area area = 0; area < AREA_COUNT; area++)
        unstored += tree->areas[area].dirtied;
    if (unstored < limit)
        return 0;
    for (enum area area = 0; area < AREA_COUNT; area++)
        tree->areas[area].dirtied = 0;
    TRY(tree_seal(tree, &(struct tree_state){0}));
    tree_settle(tree);
    return 0;
}

/* A failure is left for the edit's commit, which may have the reserve to draw on. */
static void bound_memory(struct graft *graft)
{
    if (graft->is_in_edit)
        graft_store_beyond(graft, UNSTORED_LIMIT);
}

int graft_stamp(struct graft *graft, file_id id, struct timespec source_time)
{
    bound_memory(graft);
    return ARRAY_PUSH(&graft->changed, (struct changed){id, source_time});
}

static int note_copy(struct graft *graft, file_id source, file_id copy)
{
    struct twins twins;
    TRY(twins_find(graft->source, source, &twins));
    TWINS_EACH (twin, &twins)
        TRY(map_set(&graft->copies, twin->id, copy));
    return map_set(&graft->copies, source, copy);
}

static int fill(struct graft *graft, file_id id, const struct inode *wanted)
{
    struct tree *tree = graft->tree;
    if (S_ISREG(wanted->mode) || S_ISLNK(wanted->mode)) {
        TRY(file_truncate(tree, id, 0));
        TRY(file_share(tree, id, 0,
                       &(struct file_range){graft->source, wanted->id, 0, wanted->size}));
    }
    TRY(xattr_copy(tree, id, graft->source, wanted->id));
    struct inode inode;
    TRY(inode_get(tree, id, &inode));
    inode.mode = wanted->mode;
    inode.uid = wanted->uid;
    inode.gid = wanted->gid;
    inode.ctime = clock_now();
    TRY(inode_put(tree, &inode));
    if (S_ISDIR(wanted->mode))
        return 0;

    if (TRY(has_other_names(graft->source, wanted)))
        TRY(note_copy(graft, wanted->id, id));
    return graft_stamp(graft, id, wanted->mtime);
}

/* A file with other names is replaced, since those names were not chosen. */
static int can_reuse(const struct tree *tree, const struct inode *present,
                     const struct inode *wanted)
{
    if (S_ISDIR(wanted->mode))
        return S_ISDIR(present->mode);
    return S_ISREG(wanted->mode) && S_ISREG(present->mode) && !TRY(has_other_names(tree, present));
}

/* Returns 1 if the path exists, else 0. */
static int exists(const struct tree *tree, struct tree_path where, struct inode *out)
{
    int r = path_lookup(tree, where, out);
    return is_missing_path(r) ? 0 : r < 0 ? r : 1;
}

/* Gives the directory that holds a path, grafting it first if it is not there. */
static int find_place(struct graft *graft, struct tree_path where, struct place *out)
{
    AUTO_BUF struct buf parent_path = {0};
    TRY(path_split(where.path, &parent_path, &out->name));
    struct tree_path above = {where.area, parent_path.data};
    struct inode parent;
    if (!TRY(exists(graft->tree, above, &parent)) || !S_ISDIR(parent.mode)) {
        TRY(graft_path(graft, above));
        TRY(path_lookup(graft->tree, above, &parent));
    }
    out->directory = parent.id;
    return 0;
}

struct link_search {
    struct graft *graft;
    const struct inode *wanted;
};

static int try_other_name(void *context, const struct entry *entry)
{
    const struct link_search *search = context;
    struct graft *graft = search->graft;
    AUTO_BUF struct buf path = {0};
    struct inode present;
    TRY(path_of_entry(graft->source, entry, &path));
    if (!TRY(exists(graft->tree, (struct tree_path){area_of(entry->id), path.data}, &present)) ||
        !inode_is_same(&present, search->wanted))
        return 0;
    if (!TRY(diff_alike(graft->tree, &present, graft->source, search->wanted)))
        return 0;
    return note_copy(graft, present.id, present.id) ?: 1;
}

static int find_unchanged(struct graft *graft, const struct inode *wanted)
{
    struct twins twins;
    TRY(twins_find(graft->source, wanted->id, &twins));
    int r = entry_list_links(graft->source, wanted->id, try_other_name,
                             &(struct link_search){graft, wanted});
    TWINS_EACH (twin, &twins)
        r = r
                ?: entry_list_links(graft->source, twin->id, try_other_name,
                                    &(struct link_search){graft, twin});
    return r;
}

/*
 * The file that a further name should be linked to, or 0: one grafted, or one that never changed.
 */
static int find_copy(struct graft *graft, const struct inode *wanted, file_id *out)
{
    if (!map_get(&graft->copies, wanted->id) && TRY(has_other_names(graft->source, wanted)))
        TRY(find_unchanged(graft, wanted));
    *out = map_get(&graft->copies, wanted->id);
    return 0;
}

int graft_path(struct graft *graft, struct tree_path where)
{
    struct inode wanted, present;
    bool is_wanted = TRY(exists(graft->source, where, &wanted));
    bool is_present = TRY(exists(graft->tree, where, &present));
    if (!is_wanted && !is_present)
        return 0;
    file_id copy = 0;
    if (is_wanted)
        TRY(find_copy(graft, &wanted, &copy));
    if (is_present && TRY(is_one_file(graft->tree, present.id, copy)))
        return 0;
    if (is_wanted && is_present && !copy && TRY(can_reuse(graft->tree, &present, &wanted)))
        return fill(graft, present.id, &wanted);
    if (!*where.path)
        return -ENOENT; /* an area that one side lacks altogether */

    struct place place;
    TRY(find_place(graft, where, &place));
    if (is_present)
        TRY(path_remove_all(graft->tree, place));
    if (!is_wanted)
        return 0;
    int linked = copy ? name_link(graft->tree, place, copy, &present) : -EXDEV;
    if (linked != -EXDEV)
        return linked;
    TRY(name_create(graft->tree, place,
                    &(struct new_file){.mode = wanted.mode, .device = wanted.device}, &present));
    return fill(graft, present.id, &wanted);
}

int graft_difference(void *graft, const struct difference *difference)
{
    return graft_path(graft, difference->where);
}

static int compare_times(const void *left, const void *right)
{
    return clock_compare(((const struct changed *)left)->time,
                         ((const struct changed *)right)->time);
}

static int compare_ids(const void *left, const void *right)
{
    return compare_u64(((const struct changed *)left)->id, ((const struct changed *)right)->id)
               ?: compare_times(left, right);
}

/* Replaces the times of the source with present ones that are in the same order. */
static void bring_times_forward(struct graft *graft)
{
    ARRAY_SORT(&graft->changed, compare_times);
    int64_t time = clock_wall();
    struct changed previous = {0};
    ARRAY_EACH (changed, &graft->changed) {
        time += changed != graft->changed.items && compare_times(&previous, changed) != 0;
        previous = *changed;
        changed->time = clock_timespec(time);
    }
}

int graft_finish(struct graft *graft)
{
    bring_times_forward(graft);
    ARRAY_SORT(&graft->changed, compare_ids); /* so that each node changes once */
    ARRAY_EACH (changed, &graft->changed) {
        bound_memory(graft);
        struct inode inode;
        int r = inode_get(graft->tree, changed->id, &inode);
        if (r == -ENOENT)
            continue; /* removed again */
        TRY(r);
        inode.mtime = inode.ctime = changed->time;
        TRY(inode_put(graft->tree, &inode));
    }
    return 0;
}
