/*
 * Mostly the base is one snapshot. Where the two sides have each merged several, it is the merge of
 * those, as in git. And it can differ by path: a merge of some paths moves the base for those
 * alone, and only a merge that named an ignored file has brought it. So a file that the base's
 * rules ignore, and that is carried now, has an earlier base of its own.
 *
 * Taking a merge back is no change to pass on to the side that it came from. If the two have shared
 * a state in between, that base holds the merge, and so it is taken back there too.
 */
#include "snapd/landing/base.h"

#include "fs/base/directory.h"
#include "fs/merge/database.h"
#include "fs/merge/repository.h"
#include "snapd/catalog/ancestry.h"
#include "snapd/catalog/origin_metadata.h"
#include "snapd/landing/missing_secrets.h"

struct search {
    struct drafts *drafts;
    struct three_way *three_way;
    struct id found; /* the first of the latest bases */
    struct ancestry ancestry;
    struct ids ours, theirs;
    const char *path; /* whose base is sought; NULL for the rest */
    /* Set while the search is for files that were ignored: what was carried then, and is now. */
    struct selection *then, *now;
};

static void search_release(struct search *search)
{
    ancestry_release(&search->ancestry);
    ARRAY_FREE(&search->ours);
    ARRAY_FREE(&search->theirs);
}

static bool is_ignored(struct ignore *ignore, const char *path)
{
    return ignore_covers(ignore, path) > 0;
}

/*
 * Whether a list has the path or a directory above it; with `ignore`, one that is itself ignored.
 */
static bool lists(const struct strings *list, const char *path, struct ignore *ignore)
{
    ARRAY_EACH (listed, list)
        if (path && path_is_within(path, *listed) && (!ignore || is_ignored(ignore, *listed)))
            return true;
    return false;
}

static bool brought_path(void *context, const struct scope *scope)
{
    const struct search *search = context;
    if (lists(&scope->except, search->path, NULL))
        return false;
    return scope->paths.count
               ? lists(&scope->paths, search->path, search->then ? &search->then->ignore : NULL)
               : !search->then;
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
    TRY(snapshot_load_state(search->drafts->daemon->store, merge->id, &three_way.base));
    TRY(snapshot_load_state(search->drafts->daemon->store, merge->parents[0]->id,
                            &three_way.theirs));
    return drafts_graft(search->drafts, three_way_grafting(&three_way), state);
}

static const struct ancestor *merged_into(struct search *search, const struct ancestor *node)
{
    return node->parents[1] && brought_path(search, &node->scope) ? node->parents[1] : NULL;
}

/* Marks what descends from `source`, other than by the merge `except`, which may be NULL. */
static void mark_descendants(struct search *search, const struct ancestor *source,
                             const struct ancestor *except)
{
    const struct ancestors *order = &search->ancestry.order;
    for (size_t i = order->count; i-- > 0;) {
        struct ancestor *node = order->items[i];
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

/* Whether a merge after `since`, which stands, has brought what `merge` did by another way. */
static bool is_redone(struct search *search, const struct ancestor *tip,
                      const struct ancestor *since, const struct ancestor *merge,
                      const struct ids *cancelled)
{
    mark_descendants(search, merge->parents[1], merge);
    for (const struct ancestor *node = tip; node != since; node = node->parents[0]) {
        const struct ancestor *source = merged_into(search, node);
        if (source && source->marks && !ids_contain(cancelled, node->id))
            return true;
    }
    return false;
}

/* Takes out of a base the merges from `other` that `side` has cancelled since that base. */
static int take_back_cancelled(struct search *search, const struct ancestor *base, struct id side,
                               struct id other, struct tree_state *state)
{
    const struct ancestry *ancestry = &search->ancestry;
    const struct ancestor *tip = ancestry_find(ancestry, side);
    AUTO_ARRAY struct ids cancelled = {0};
    for (const struct ancestor *node = tip; node && node != base; node = node->parents[0]) {
        const struct ancestor *merge = ancestry_find(ancestry, node->cancels);
        if (!merge)
            continue;
        TRY(ARRAY_PUSH(&cancelled, merge->id));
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
    struct id ours = *search->ours.items, theirs = *search->theirs.items;
    const struct ancestor *base = ancestry_find(&search->ancestry, id);
    TRY(snapshot_load_state(search->drafts->daemon->store, id, out));
    TRY(take_back_cancelled(search, base, ours, theirs, out));
    return take_back_cancelled(search, base, theirs, ours, out);
}

static int shared_state(struct search *search, const struct ids *ours, const struct ids *theirs,
                        unsigned depth, struct tree_state *out)
{
    AUTO_ARRAY struct ids bases = {0};
    TRY(ancestry_bases(&search->ancestry, ours, theirs, (struct merge_test){brought_path, search},
                       &bases, search->then ? &(struct id){""} : &search->three_way->missing_base));
    struct id *ids = bases.items;
    if (bases.count && !id_is_set(search->found))
        search->found = ids[0];
    TRY(bases.count ? load_base(search, ids[0], out) : -ENOENT);
    for (size_t i = 1; i < bases.count && depth < BASE_NESTING_LIMIT; i++) {
        struct ids merged = {ids, i, 0}, next = {&ids[i], 1, 0};
        AUTO_THREE_WAY struct three_way three_way = {
            .outer = search->then ? NULL : search->three_way->outer,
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
static int refine(struct search *search, const char *path, struct grafting grafting,
                  struct tree_state *state)
{
    struct tree_state own;
    search->path = path;
    int r = shared_state(search, &search->ours, &search->theirs, 0, &own);
    if (r < 0 || tree_state_same_files(&own, state))
        return ok_if_missing(r);
    grafting.source = &own;
    return drafts_graft(search->drafts, grafting, state);
}

/* Each once, and in sorted order, in which a path comes after those above it. */
static int list_scoped_paths(const struct search *search, struct strings *out)
{
    ARRAY_EACH (node, &search->ancestry.nodes) {
        TRY(strings_add_all(out, &node->scope.paths));
        TRY(strings_add_all(out, &node->scope.except));
    }
    strings_sort_unique(out);
    return 0;
}

struct admission {
    const struct search *search;
    struct graft *graft;
};

/* Returns 1 for a file that is carried now, and was not then. */
static int is_admitted(const struct search *search, const char *path)
{
    int now = selection_judge(search->now, path, false);
    int then = now == SELECTED ? selection_judge(search->then, path, false) : now;
    return then < 0 ? then : now == SELECTED && then == PASSED_OVER;
}

static int admit_path(void *context, const struct difference *difference)
{
    const struct admission *admission = context;
    const char *path = difference->where.path;
    const struct inode *old = difference->old, *new = difference->new;
    if ((old && !S_ISDIR(old->mode)) || (new && !S_ISDIR(new->mode))) {
        int admitted = is_admitted(admission->search, path);
        return admitted > 0 ? graft_difference(admission->graft, difference) : admitted;
    }
    int verdict = selection_judge(admission->search->now, path, true);
    return verdict < 0 ? verdict : verdict <= ON_THE_WAY ? 0 : DIFF_PRUNE;
}

static int graft_admitted(void *context, struct graft *graft, const struct tree *before)
{
    const struct search *search = context;
    struct tree_path where = {AREA_PROJECT, search->path ?: ""};
    AUTO_BUF struct buf database = {0};
    int r = database_find(&(struct database_sides){.ours = before, .theirs = graft->source}, where,
                          &database);
    if (r == 0)
        return diff_trees(before, graft->source, where, DIFF_CONTENT, admit_path,
                          &(struct admission){search, graft});
    r = r < 0 ? r : is_admitted(search, where.path);
    return r > 0 ? graft_below((void *)where.path, graft, before) : r;
}

/* Those that were in force when the base was last merged. */
static int load_outer_rules(const struct search *search, struct outer_rules *out)
{
    struct id rules = {""};
    ARRAY_EACH (node, &search->ancestry.order)
        if (id_equal((*node)->parent_ids[1], search->found)) {
            rules = (*node)->rules;
            break;
        }
    return outer_rules_load(search->drafts->daemon->store, rules, search->three_way->outer, out);
}

static int stop_at_rules(void *context, const struct difference *difference)
{
    const struct ignore *now = context;
    const char *path = difference->where.path, *name = basename(path);
    if (strcmp(name, "index") == 0)
        return !TRY(repository_index_was_refreshed(now->former, now->rules, difference->where));
    return strcmp(name, ".gitignore") == 0 || strcmp(name, "exclude") == 0 ||
           strcmp(name, ".git") == 0;
}

/*
 * Returns 0 if the same files are ignored as at the base. That spares the search, which costs as
 * much as all that has changed since the import.
 */
static int rules_may_differ(const struct search *search)
{
    const struct ignore *then = &search->then->ignore, *now = &search->now->ignore;
    char *const *paths = search->now->paths;
    AUTO_BUF struct buf repository = {0};
    if (!now->rules || (paths && *paths) || !outer_rules_equal(then->outer, now->outer))
        return 1;
    if (TRY(repository_find(now->sides[0], "", &repository)) &&
        !TRY(repository_stages_same(then->rules, now->sides[0], repository.data)))
        return 1;
    return diff_trees(then->rules, now->rules, (struct tree_path){AREA_PROJECT, ""}, DIFF_CONTENT,
                      stop_at_rules, (void *)now);
}

/* `general` is the base before any path had its own. */
static int refine_admitted(struct search *search, const struct tree_state *general,
                           const struct strings *scoped, struct tree_state *state)
{
    struct pool *pool = engine_pool(search->drafts->daemon->engine);
    struct grafting grafting = {NULL, graft_admitted, search};
    struct snapshot our_snapshot;
    AUTO(outer_rules_release) struct outer_rules outer = {0};
    TRY(load_outer_rules(search, &outer));
    TRY(snapshot_load(search->drafts->daemon->store, *search->ours.items, &our_snapshot));
    STORED_TREE(base, pool, general);
    STORED_TREE(ours, pool, &our_snapshot.state);
    STORED_TREE(theirs, pool, &search->three_way->theirs);
    AUTO_SELECTION struct selection then = {.ignore = {.rules = &base, .outer = &outer}};
    AUTO_SELECTION struct selection now =
        three_way_selection(search->three_way, &base, &ours, &theirs);
    search->then = &then;
    search->now = &now;
    int r = rules_may_differ(search);
    r = r > 0 ? refine(search, NULL, grafting, state) : r;
    for (char **path = strings_array(scoped); *path && r == 0; path++)
        if (is_ignored(&then.ignore, *path))
            r = refine(search, *path, grafting, state);
    search->then = search->now = NULL;
    return r;
}

int base_find(struct drafts *drafts, struct id ours, struct id theirs, struct three_way *three_way)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    AUTO(search_release) struct search search = {.drafts = drafts, .three_way = three_way};
    AUTO_STRINGS struct strings scoped = {0};
    struct id both[] = {ours, theirs};
    struct tree_state general;
    TRY(ARRAY_PUSH(&search.ours, ours));
    TRY(ARRAY_PUSH(&search.theirs, theirs));
    TRY(ancestry_load(drafts->daemon->store, &(struct ids){both, COUNT_OF(both), 0},
                      &search.ancestry));
    TRY(shared_state(&search, &search.ours, &search.theirs, 0, &general));
    TRY(list_scoped_paths(&search, &scoped));
    three_way->base = general;
    ARRAY_EACH (path, &scoped)
        TRY(refine(&search, *path, (struct grafting){NULL, graft_below, *path}, &three_way->base));
    TRY(refine_admitted(&search, &general, &scoped, &three_way->base));
    return missing_secrets_adjust_base(drafts, &search.ancestry, both, &three_way->base);
}

int base_check_exact(const struct caller *caller, const struct three_way *three_way)
{
    struct snapshot base;
    if (!id_is_set(three_way->missing_base))
        return 0;
    TRY(snapshot_load(caller->daemon->store, three_way->missing_base, &base));
    bool was_never_here = !base.expired && snapshot_is_foreign(&base);
    if (!base.expired && !was_never_here)
        return 0;
    error_format(caller->error, 0, "the merge base @%s %s", base.id.text,
                 was_never_here ? "was never pulled into this store" : "has expired");
    error_hint(caller->error, "pull it from a store that has it; --force starts from an older "
                              "base, which can bring back what was reverted");
    return -ENOTEMPTY;
}
