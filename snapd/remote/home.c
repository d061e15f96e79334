#include "snapd/remote/home.h"

#include "fs/base/directory.h"
#include "fs/image/areas.h"
#include "fs/merge/diff.h"
#include "snapd/core/paths.h"
#include "snapd/runs/layout.h"
#include "snapd/sandbox/environment.h"

static const enum area personal[] = {AREA_HOME, AREA_TMP};

static struct tree_state *first_state(struct push_manifest *manifest)
{
    return &manifest->trees[manifest->run ? TREE_BEFORE : TREE_SNAPSHOT];
}

static int find_home(const struct push_manifest *manifest, struct buf *out)
{
    AUTO_STRINGS struct strings environment = {0};
    TRY(json_to_strings(json_object_get(manifest->run, "environment"), &environment));
    return buf_printf(out, "%s", environment_identity(strings_array(&environment)).home);
}

struct survey {
    const struct tree *tree;
    const struct push_manifest *manifest;
    struct buf home, path; /* as the run saw them */
};

static void survey_release(struct survey *survey)
{
    buf_free(&survey->home);
    buf_free(&survey->path);
}

/* Each line of a record's `toolchain` is a hash, a space and a path of the host that was shown. */
static bool leads_to_mount(const struct survey *survey)
{
    const json_t *shown = json_object_get(survey->manifest->run, "toolchain");
    for (size_t i = 0; i < json_array_size(shown); i++) {
        const char *path = strchr(json_string_value(json_array_get(shown, i)) ?: "", '/');
        if (path && path_is_within(path, survey->path.data))
            return true;
    }
    return path_is_within(survey->home.data, survey->path.data) ||
           path_is_within(json_string_value(survey->manifest->project), survey->path.data);
}

/* Gives 1 for anything but a mount point, and the way to one. */
static int find_content(void *context, const struct entry *entry)
{
    struct survey *survey = context;
    size_t length = survey->path.length;
    TRY(buf_printf(&survey->path, "/%s", entry->name));
    int found =
        leads_to_mount(survey) ? entry_list(survey->tree, entry->id, 0, find_content, survey) : 1;
    buf_resize(&survey->path, length);
    return found;
}

static int holds_content(const struct tree *tree, const struct push_manifest *manifest)
{
    AUTO(survey_release) struct survey survey = {.tree = tree, .manifest = manifest};
    TRY(find_home(manifest, &survey.home));
    int found = 0;
    for (size_t i = 0; i < COUNT_OF(personal) && !found; i++) {
        buf_resize(&survey.path, 0);
        TRY(buf_printf(&survey.path, "%s", personal[i] == AREA_TMP ? "/tmp" : survey.home.data));
        found = entry_list(tree, area_root(personal[i]), 0, find_content, &survey);
    }
    return found;
}

/* Gives 1 if a stored tree has an image, and seeding would change none of its files. */
static int areas_are_fresh(const struct tree *tree)
{
    AUTO_TREE struct tree seeded;
    tree_clone(tree, &seeded);
    TRY(image_seed_areas(&seeded));
    int differs = diff_all_areas(tree, &seeded, DIFF_CONTENT, diff_stop_at_first, NULL);
    return differs < 0 ? differs : !differs && image_is_present(tree);
}

/* What is still as the image has it travels, so that its files keep their numbers. */
int home_withhold(struct pool *pool, struct push_manifest *manifest)
{
    struct tree_state *first = first_state(manifest);
    AUTO_TREE struct tree tree;
    tree_open(pool, first, &tree);
    int fresh = areas_are_fresh(&tree);
    TRY(fresh);
    if (manifest->run) {
        int needed = image_is_present(&tree) ? !fresh : holds_content(&tree, manifest);
        TRY(needed < 0 ? needed : json_put(manifest->run, "without_home", json_true()));
        manifest->needs_home = needed;
    }
    for (size_t i = 0; i < COUNT_OF(personal); i++) {
        if (!fresh)
            first->roots[personal[i]] = (struct hash){{0}};
        manifest->trees[TREE_SNAPSHOT].roots[personal[i]] = first->roots[personal[i]];
    }
    return 0;
}

/* Mount points that a replay had to make would use up numbers that its recording gives to files. */
static int make_bare(struct tree *tree, const struct push_manifest *manifest, struct error *error)
{
    TRY(inode_make_root(tree, AREA_HOME, 0700) ?: inode_make_root(tree, AREA_TMP, 01777));
    if (!manifest->run)
        return 0;
    AUTO_BUF struct buf home = {0};
    AUTO_LAYOUT struct layout layout = {0};
    TRY(find_home(manifest, &home));
    TRY(layout_plan(json_string_value(manifest->project), home.data, &layout));
    return layout_prepare(&layout, tree, error);
}

static bool lacks_one(const struct tree_state *state)
{
    return hash_is_null(&state->roots[AREA_HOME]) || hash_is_null(&state->roots[AREA_TMP]);
}

/* Each area has numbers of its own, so these count from the start, and spare the tree's counter. */
int home_supply(struct pool *pool, struct push_manifest *manifest, struct error *error)
{
    ASSERT(holds_rank(LOCK_UPKEEP));
    struct tree_state *first = first_state(manifest), *last = &manifest->trees[TREE_SNAPSHOT];
    if (!lacks_one(first))
        return lacks_one(last) ? -EBADMSG : 0;
    struct tree_state made = {.roots[AREA_ROOT] = first->roots[AREA_ROOT]};
    AUTO_TREE struct tree tree;
    tree_open(pool, &made, &tree);
    TRY(image_is_present(&tree) ? image_seed_areas(&tree) : make_bare(&tree, manifest, error));
    TRY(tree_seal(&tree, &made));
    for (size_t i = 0; i < COUNT_OF(personal); i++)
        first->roots[personal[i]] = last->roots[personal[i]] = made.roots[personal[i]];
    first->next_number = max_u64(first->next_number, made.next_number);
    last->next_number = max_u64(last->next_number, made.next_number);
    return 0;
}
