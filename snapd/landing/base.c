/*
 * Mostly the base is one snapshot. Where the two sides have each merged several, it is the merge of
 * those, as in git. And it can differ by path: a merge of some paths moves the base for those
 * alone, and only a merge that named an ignored file has brought it.
 *
 * Taking a merge back is no change to pass on to the side that it came from. If the two have shared
 * a state in between, that base holds the merge, and so it is taken back there too.
 */
#include "snapd/landing/base.h"

#include "fs/base/directory.h"
#include "fs/merge/database.h"
#include "snapd/history/ancestry.h"

struct search {
    struct drafts *drafts;
    struct ancestry ancestry;
    struct buf ours, theirs; /* of struct id */
    const char *path;        /* whose base is sought; NULL for the rest */
    struct ignore *ignore;   /* set if that path is ignored */
};

static void search_release(struct search *search)
{
    ancestry_release(&search->ancestry);
    buf_free(&search->ours);
    buf_free(&search->theirs);
}

static bool is_ignored(struct ignore *ignore, const char *path)
{
    return ignore_test(ignore, path, true) > 0;
}

/*
 * Whether a list has the path or a directory above it; with `ignore`, one that is itself ignored.
 */
static bool lists(const json_t *list, const char *path, struct ignore *ignore)
{
    for (size_t i = 0; path && i < json_array_size(list); i++) {
        const char *listed = json_string_value(json_array_get(list, i));
        if (listed && path_is_within(path, listed) && (!ignore || is_ignored(ignore, listed)))
            return true;
    }
    return false;
}

static bool brought_path(void *context, const json_t *scope)
{
    const struct search *search = context;
    const json_t *paths = json_object_get(scope, "paths");
    if (lists(json_object_get(scope, "except"), search->path, NULL))
        return false;
    return json_array_size(paths) ? lists(paths, search->path, search->ignore) : !search->ignore;
}

static int load_state(const struct search *search, struct id id, struct tree_state *out)
{
    struct snapshot snapshot;
    TRY(snapshot_load(search->drafts->history->store, id, &snapshot));
    *out = snapshot.state;
    return 0;
}

static bool continues(const struct ancestor *node, const struct ancestor *earlier)
{
    while (node && node != earlier)
        node = node->parents[0];
    return node;
}

static int take_back(const struct search *search, const struct ancestor *merge,
                     struct tree_state *state)
{
    if (merge->removed || !merge->parents[0] || merge->parents[0]->removed)
        return 0;
    AUTO_THREE_WAY struct three_way three_way = {.merge.labels = {"base", "before the merge"}};
    TRY(load_state(search, merge->id, &three_way.base));
    TRY(load_state(search, merge->parents[0]->id, &three_way.theirs));
    return drafts_graft(search->drafts, three_way_grafting(&three_way), state);
}

static const struct ancestor *merged_into(struct search *search, const struct ancestor *node)
{
    return node->parents[1] && brought_path(search, node->scope) ? node->parents[1] : NULL;
}

/* Marks what descends from `source`, other than by the merge `except`, which may be NULL. */
static void mark_descendants(struct search *search, const struct ancestor *source,
                             const struct ancestor *except)
{
    const struct buf *order = &search->ancestry.order;
    for (size_t i = BUF_COUNT(order, ancestor_pointer); i-- > 0;) {
        struct ancestor *node = BUF_ITEMS(order, ancestor_pointer)[i];
        const struct ancestor *first = node->parents[0],
                              *second = node == except ? NULL : merged_into(search, node);
        node->marks = node == source || (first && first->marks) || (second && second->marks);
    }
}

static bool descends(struct search *search, const struct ancestor *node,
                     const struct ancestor *source)
{
    mark_descendants(search, source, NULL);
    return node->marks;
}

static bool has_id(const struct buf *ids, struct id wanted)
{
    BUF_EACH (struct id, id, ids)
        if (id_equal(*id, wanted))
            return true;
    return false;
}

/* Whether a merge after `since`, which stands, has brought what `merge` did by another way. */
static bool is_redone(struct search *search, const struct ancestor *tip,
                      const struct ancestor *since, const struct ancestor *merge,
                      const struct buf *cancelled)
{
    mark_descendants(search, merge->parents[1], merge);
    for (const struct ancestor *node = tip; node != since; node = node->parents[0]) {
        const struct ancestor *source = merged_into(search, node);
        if (source && source->marks && !has_id(cancelled, node->id))
            return true;
    }
    return false;
}

/* Takes out of a base the merges from `other` that `side` has cancelled, unless it has heard so. */
static int take_back_cancelled(struct search *search, const struct ancestor *base, struct id side,
                               struct id other, struct tree_state *state)
{
    const struct ancestry *ancestry = &search->ancestry;
    const struct ancestor *tip = ancestry_find(ancestry, side);
    AUTO_BUF struct buf cancelled = {0};
    for (const struct ancestor *node = tip; node && node != base; node = node->parents[0]) {
        const struct ancestor *merge = ancestry_find(ancestry, node->cancels);
        if (!merge)
            continue;
        TRY(buf_add(&cancelled, &merge->id, sizeof(merge->id)));
        if (!continues(ancestry_find(ancestry, other), merge->parents[1]) ||
            is_redone(search, tip, node, merge, &cancelled))
            continue;
        if (descends(search, base, merge->parents[1]) && !descends(search, base, node))
            TRY(take_back(search, merge, state));
    }
    return 0;
}

static int load_base(struct search *search, struct id id, struct tree_state *out)
{
    struct id ours = *BUF_ITEMS(&search->ours, struct id),
              theirs = *BUF_ITEMS(&search->theirs, struct id);
    const struct ancestor *base = ancestry_find(&search->ancestry, id);
    TRY(load_state(search, id, out));
    TRY(take_back_cancelled(search, base, ours, theirs, out));
    return take_back_cancelled(search, base, theirs, ours, out);
}

static int shared_state(struct search *search, const struct buf *ours, const struct buf *theirs,
                        unsigned depth, struct tree_state *out)
{
    AUTO_BUF struct buf bases = {0};
    TRY(ancestry_bases(&search->ancestry, ours, theirs, (struct merge_test){brought_path, search},
                       &bases));
    struct id *ids = BUF_ITEMS(&bases, struct id);
    TRY(bases.length ? load_base(search, ids[0], out) : -ENOENT);
    for (size_t i = 1; i < BUF_COUNT(&bases, struct id) && depth < BASE_NESTING_LIMIT; i++) {
        struct buf merged = {bases.data, i * sizeof(*ids), 0},
                   next = {(char *)&ids[i], sizeof(*ids), 0};
        AUTO_THREE_WAY struct three_way three_way = {.ignores = !search->ignore,
                                                     .merge.labels = {"base", "other base"}};
        TRY(shared_state(search, &merged, &next, depth + 1, &three_way.base));
        TRY(load_base(search, ids[i], &three_way.theirs));
        TRY(drafts_graft(search->drafts, three_way_grafting(&three_way), out));
    }
    return 0;
}

/* The files of a database have the base of the one with which they were carried. */
static int graft_below(void *path, struct graft *graft, const struct tree *before)
{
    struct tree_path where = {AREA_PROJECT, path};
    AUTO_BUF struct buf leader = {0};
    int done = database_leader(&(struct database_sides){.ours = before, .theirs = graft->source},
                               path, &leader)
                   ?: database_graft(graft, before, where);
    if (done)
        return done < 0 ? done : 0;
    return diff_trees(before, graft->source, where, DIFF_CONTENT, graft_difference, graft);
}

/* Gives one path of `state` the base that it has by itself. */
static int refine(struct search *search, const char *path, struct tree_state *state)
{
    struct tree_state own;
    search->path = path;
    int r = shared_state(search, &search->ours, &search->theirs, 0, &own);
    if (r < 0 || tree_state_same_files(&own, state))
        return r == -ENOENT ? 0 : r;
    return drafts_graft(search->drafts, (struct grafting){&own, graft_below, (void *)path}, state);
}

/* In sorted order, a path comes after those above it. */
static int refine_merged_paths(struct search *search, struct tree_state *state)
{
    AUTO_STRINGS struct buf paths = {0};
    BUF_EACH (struct ancestor, node, &search->ancestry.nodes) {
        TRY(json_to_strings(json_object_get(node->scope, "paths"), &paths));
        TRY(json_to_strings(json_object_get(node->scope, "except"), &paths));
    }
    strings_sort(&paths);
    const char *previous = NULL;
    BUF_EACH (char *, path, &paths) {
        if (!previous || strcmp(previous, *path) != 0)
            TRY(refine(search, *path, state));
        previous = *path;
    }
    return 0;
}

static int refine_ignored_paths(struct search *search, char *const *paths, struct tree_state *state)
{
    STORED_TREE(rules, engine_pool(search->drafts->history->engine), state);
    AUTO(ignore_release) struct ignore ignore = {.rules = &rules};
    int r = 0;
    search->ignore = &ignore;
    for (; paths && *paths && r == 0; paths++)
        if (is_ignored(&ignore, *paths))
            r = refine(search, *paths, state);
    search->ignore = NULL;
    return r;
}

int base_find(struct drafts *drafts, struct id ours, struct id theirs, char *const *paths,
              struct tree_state *out)
{
    AUTO(search_release) struct search search = {.drafts = drafts};
    struct id both[] = {ours, theirs};
    TRY(buf_add(&search.ours, &ours, sizeof(ours)));
    TRY(buf_add(&search.theirs, &theirs, sizeof(theirs)));
    TRY(ancestry_load(drafts->history->store, &(struct buf){(char *)both, sizeof(both), 0},
                      &search.ancestry));
    TRY(shared_state(&search, &search.ours, &search.theirs, 0, out));
    TRY(refine_merged_paths(&search, out));
    return refine_ignored_paths(&search, paths, out);
}
