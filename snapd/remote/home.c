#include "snapd/remote/home.h"

#include "fs/base/directory.h"
#include "fs/image/areas.h"
#include "fs/merge/diff.h"
#include "fs/tree/generated.h"
#include "snapd/core/paths.h"
#include "snapd/runs/layout.h"
#include "snapd/sandbox/environment.h"
#include "snapd/toolchains/carried.h"

#include <limits.h>

static const enum area personal[] = {AREA_HOME, AREA_TMP};

static struct tree_state *first_state(struct push_manifest *manifest)
{
    return &manifest->trees[manifest->has_run ? TREE_BEFORE : TREE_SNAPSHOT].state;
}

static const char *home_of(const struct run_record *run)
{
    return environment_identity(strings_array(&run->environment)).home;
}

struct search {
    const struct tree *tree;
    const struct push_manifest *manifest;
    enum area area;
    struct buf *path; /* as the run saw it */
    size_t top;       /* the length of the area's own path there */
};

/* Each line of a record's `toolchain` is a hash, a space and a path of the host that was shown. */
static bool leads_to_mount(const struct search *search)
{
    ARRAY_EACH (line, &search->manifest->run.toolchain) {
        const char *path = strchr(*line, '/');
        if (path && path_is_within(path, search->path->data))
            return true;
    }
    return path_is_within(home_of(&search->manifest->run), search->path->data) ||
           path_is_within(search->manifest->path, search->path->data);
}

/* Returns 1 for anything but a mount point, a carried file, or one of their parent directories. */
static int find_content(void *context, const struct entry *entry)
{
    struct search *search = context;
    size_t length = search->path->length;
    TRY(buf_printf(search->path, "/%s", entry->name));
    struct inode inode;
    TRY(inode_get(search->tree, entry->id, &inode));
    struct tree_path where = {search->area, search->path->data + search->top + 1};
    int found = TRY(is_generated(search->tree, where, &inode)) ? 0
                : S_ISDIR(inode.mode) && inode.size && search->path->length < PATH_MAX
                    ? entry_list(search->tree, entry->id, 0, find_content, search)
                    : !inode_is_carried(&inode) && !leads_to_mount(search);
    buf_resize(search->path, length);
    return found;
}

static int holds_content(const struct tree *tree, const struct push_manifest *manifest)
{
    AUTO_BUF struct buf path = {0};
    int found = 0;
    for (size_t i = 0; i < COUNT_OF(personal) && !found; i++) {
        buf_resize(&path, 0);
        TRY(buf_printf(&path, "%s", personal[i] == AREA_TMP ? "/tmp" : home_of(&manifest->run)));
        struct search search = {tree, manifest, personal[i], &path, path.length};
        found = entry_list(tree, area_root(personal[i]), 0, find_content, &search);
    }
    return found;
}

/* Returns 1 if a stored tree has an image, and seeding would change none of its files. */
static int areas_are_fresh(const struct tree *tree)
{
    AUTO_TREE struct tree seeded;
    tree_clone(tree, &seeded);
    TRY(image_seed_areas(&seeded));
    int differs = 0;
    for (size_t i = 0; i < COUNT_OF(personal) && !differs; i++)
        differs = diff_own_files(tree, &seeded, (struct tree_path){personal[i], ""},
                                 diff_stop_at_first, NULL);
    return differs < 0 ? differs : !differs && image_is_present(tree);
}

/* An area that is unchanged from the image is sent, so that its files keep their inode numbers. */
int home_leave_out(struct pool *pool, struct push_manifest *manifest)
{
    struct tree_state *first = first_state(manifest);
    STORED_TREE(tree, pool, first);
    int fresh = TRY(areas_are_fresh(&tree));
    if (manifest->has_run) {
        int needed = TRY(image_is_present(&tree) ? !fresh : holds_content(&tree, manifest));
        manifest->run.without_home = true;
        manifest->needs_home = needed;
    }
    for (size_t i = 0; i < COUNT_OF(personal); i++) {
        if (!fresh)
            first->roots[personal[i]] = (struct hash){{0}};
        manifest->trees[TREE_SNAPSHOT].state.roots[personal[i]] = first->roots[personal[i]];
    }
    return 0;
}

/*
 * If a replay had to make the mount points, they would take inode numbers that its recording needs.
 */
static int make_empty_areas(struct tree *tree, const struct push_manifest *manifest,
                            struct error *error)
{
    TRY(inode_make_root(tree, AREA_HOME, 0700) ?: inode_make_root(tree, AREA_TMP, 01777));
    if (!manifest->has_run)
        return 0;
    AUTO_LAYOUT struct layout layout = {0};
    TRY(layout_plan(manifest->path, home_of(&manifest->run), &layout));
    return layout_prepare(&layout, tree, error);
}

static bool lacks_one(const struct tree_state *state)
{
    return hash_is_null(&state->roots[AREA_HOME]) || hash_is_null(&state->roots[AREA_TMP]);
}

/*
 * Each area has its own inode numbers, so these start from the beginning and leave the tree's
 * counter alone.
 */
int home_recreate(struct pool *pool, struct push_manifest *manifest, struct error *error)
{
    ASSERT(holds_rank(LOCK_UPKEEP));
    struct tree_state *first = first_state(manifest), *last = &manifest->trees[TREE_SNAPSHOT].state;
    if (!lacks_one(first))
        return lacks_one(last) ? -EBADMSG : 0;
    struct tree_state made = {.roots[AREA_ROOT] = first->roots[AREA_ROOT]};
    STORED_TREE(tree, pool, &made);
    TRY(image_is_present(&tree) ? image_seed_areas(&tree)
                                : make_empty_areas(&tree, manifest, error));
    TRY(tree_seal(&tree, &made));
    for (size_t i = 0; i < COUNT_OF(personal); i++)
        first->roots[personal[i]] = last->roots[personal[i]] = made.roots[personal[i]];
    first->next_number = max_u64(first->next_number, made.next_number);
    last->next_number = max_u64(last->next_number, made.next_number);
    return 0;
}
