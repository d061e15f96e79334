/*
 * A snapshot's first parent is what it was before, and its second what was merged into it. The
 * second counts only for the paths that were merged, and not for whoever has undone the merge.
 */
#include "snapd/catalog/ancestry.h"

enum {
    OURS = 1,
    THEIRS = 2,
    SUPERSEDED = 4, /* an ancestor of a base */
    TIPS_PER_PASS = 64,
};

void ancestry_release(struct ancestry *ancestry)
{
    ARRAY_EACH (node, &ancestry->nodes)
        schema_release(&scope_schema, &node->scope);
    ARRAY_FREE(&ancestry->nodes);
    ARRAY_FREE(&ancestry->order);
    map_free(&ancestry->index);
}

struct ancestor *ancestry_find(const struct ancestry *ancestry, struct id id)
{
    uint64_t place = id_is_set(id) ? map_get(&ancestry->index, id_number(id)) : 0;
    return place ? &ancestry->nodes.items[place - 1] : NULL;
}

static int add_node(struct store *store, struct ancestry *ancestry, struct id id)
{
    if (!id_is_set(id) || ancestry_find(ancestry, id))
        return 0;
    struct snapshot snapshot;
    if (!TRY(was_found(snapshot_load(store, id, &snapshot))))
        return 0;
    struct ancestor node = {.id = id,
                            .synced = snapshot.synced,
                            .cancels = snapshot.cancels,
                            .rules = snapshot.rules,
                            .parent_ids = {snapshot.parents[0], snapshot.parents[1]},
                            .pulled = snapshot.kind == KIND_PULL ? snapshot.time : 0,
                            .pushed = snapshot.pushed,
                            .removed = snapshot.removed};
    TRY(ARRAY_PUSH(&ancestry->nodes, node));
    if (snapshot.partial)
        TRY(catalog_load(store, KEY_SCOPE(id), &scope_schema,
                         &ARRAY_LAST(&ancestry->nodes)->scope));
    return map_set(&ancestry->index, id_number(id), ancestry->nodes.count);
}

static int put_in_order(struct ancestry *ancestry)
{
    struct ancestors *order = &ancestry->order;
    ARRAY_EACH (node, &ancestry->nodes)
        for (size_t i = 0; i < MAX_PARENTS; i++)
            if ((node->parents[i] = ancestry_find(ancestry, node->parent_ids[i])))
                node->parents[i]->children++;
    ARRAY_EACH (node, &ancestry->nodes)
        if (!node->children)
            TRY(ARRAY_PUSH(order, node));
    for (size_t at = 0; at < order->count; at++) {
        for (size_t i = 0; i < MAX_PARENTS; i++) {
            struct ancestor *parent = order->items[at]->parents[i];
            if (parent && ++parent->marks == parent->children)
                TRY(ARRAY_PUSH(order, parent));
        }
    }
    return 0;
}

int ancestry_load(struct store *store, const struct ids *tips, struct ancestry *out)
{
    ARRAY_EACH (tip, tips)
        TRY(add_node(store, out, *tip));
    for (size_t at = 0; at < out->nodes.count; at++)
        for (size_t i = 0; i < MAX_PARENTS; i++)
            TRY(add_node(store, out, out->nodes.items[at].parent_ids[i]));
    return put_in_order(out);
}

int ancestry_each_first_parent(struct store *store, struct id tip,
                               int (*visit)(void *context, const struct snapshot *snapshot),
                               void *context)
{
    struct snapshot snapshot = {.parents = {tip}};
    int r = 0;
    while (r == 0 && id_is_set(snapshot.parents[0])) {
        if ((r = snapshot_load(store, snapshot.parents[0], &snapshot)) < 0)
            return ok_if_missing(r);
        r = visit(context, &snapshot);
    }
    return r;
}

static void clear_marks(const struct ancestry *ancestry)
{
    ARRAY_EACH (node, &ancestry->nodes)
        node->marks = node->cancelled = 0;
}

static void mark(const struct ancestry *ancestry, struct id id, uint64_t marks)
{
    struct ancestor *node = ancestry_find(ancestry, id);
    if (node)
        node->marks |= marks;
}

static void pass_marks_on(const struct ancestry *ancestry, const struct ancestor *node,
                          struct merge_test test)
{
    struct ancestor *undone = ancestry_find(ancestry, node->cancels);
    if (undone)
        undone->cancelled |= node->marks;
    if (node->parents[0])
        node->parents[0]->marks |= node->marks;
    if (node->parents[1] && node->marks && test.counts(test.context, &node->scope))
        node->parents[1]->marks |= node->marks & ~node->cancelled;
}

int ancestry_bases(const struct ancestry *ancestry, const struct ids *ours,
                   const struct ids *theirs, struct merge_test test, struct ids *out,
                   struct id *missing)
{
    clear_marks(ancestry);
    ARRAY_EACH (id, ours)
        mark(ancestry, *id, OURS);
    ARRAY_EACH (id, theirs)
        mark(ancestry, *id, THEIRS);
    ARRAY_EACH (at, &ancestry->order) {
        struct ancestor *node = *at;
        if (node->marks == (OURS | THEIRS) && node->removed && !id_is_set(*missing))
            *missing = node->id;
        if (node->marks == (OURS | THEIRS) && !node->removed) {
            TRY(ARRAY_PUSH(out, node->id));
            node->marks |= SUPERSEDED;
        }
        pass_marks_on(ancestry, node, test);
    }
    return 0;
}

static bool if_whole(void *context, const struct scope *scope)
{
    (void)context;
    return scope_is_whole(scope);
}

const struct merge_test whole_merges = {if_whole, NULL};

int ancestry_list(const struct ancestry *ancestry, struct id tip, struct ids *out)
{
    clear_marks(ancestry);
    mark(ancestry, tip, OURS);
    ARRAY_EACH (at, &ancestry->order) {
        if ((*at)->marks)
            TRY(ARRAY_PUSH(out, (*at)->id));
        pass_marks_on(ancestry, *at, whole_merges);
    }
    return 0;
}

static bool as_given(void *answer, const struct scope *scope)
{
    (void)scope;
    return answer;
}

int ancestry_adds_to(const struct ancestry *ancestry, struct id first, struct id other)
{
    AUTO_ARRAY struct ids bases = {0};
    TRY(ancestry_bases(ancestry, &(struct ids){&first, 1, 0}, &(struct ids){&other, 1, 0},
                       (struct merge_test){as_given, &bases}, &bases, &(struct id){""}));
    return bases.count && !id_equal(*bases.items, other);
}

/* Counts for each node, in an array like `nodes`, the tips that descend from it. */
static void count_tips(const struct ancestry *ancestry, const struct ids *tips,
                       struct merge_test test, uint32_t *counts)
{
    size_t total = tips->count;
    memset(counts, 0, ancestry->nodes.count * sizeof(*counts));
    for (size_t first = 0; first < total; first += TIPS_PER_PASS) {
        clear_marks(ancestry);
        for (size_t i = first; i < min_u64(total, first + TIPS_PER_PASS); i++)
            mark(ancestry, tips->items[i], UINT64_C(1) << (i - first));
        ARRAY_EACH (node, &ancestry->order) {
            counts[*node - ancestry->nodes.items] += (uint32_t)__builtin_popcountll((*node)->marks);
            pass_marks_on(ancestry, *node, test);
        }
    }
}

/*
 * A node is no base of two tips if one of its children is sure to have all its tips below it.
 * `most` counts by every merge that may matter, and `least` by those that always do. Equal counts
 * mean equal tips only if the child passes all of its own on, as a partial or cancelled merge does
 * not.
 */
static int add_forks_in_history(const struct ancestry *ancestry, const uint32_t *most,
                                const uint32_t *least, size_t parents, struct ids *out)
{
    struct ancestor *nodes = ancestry->nodes.items;
    clear_marks(ancestry);
    ARRAY_EACH (node, &ancestry->nodes) {
        struct ancestor *undone = ancestry_find(ancestry, node->cancels);
        if (undone)
            undone->cancelled = 1;
    }
    for (size_t at = 0; at < ancestry->nodes.count; at++) {
        bool passes_all = scope_is_whole(&nodes[at].scope) && !nodes[at].cancelled;
        for (size_t i = 0; i < parents; i++) {
            struct ancestor *parent = nodes[at].parents[i];
            if (parent && (i == 0 || passes_all) && least[at] == most[parent - nodes])
                parent->marks = SUPERSEDED;
        }
    }
    for (size_t at = 0; at < ancestry->nodes.count; at++)
        if (nodes[at].children > 1 && !nodes[at].marks && !nodes[at].removed)
            TRY(ARRAY_PUSH(out, nodes[at].id));
    return 0;
}

/* Ignored files, which no merge brings unasked, have their bases along first parents alone. */
static int add_bases_of_tips(const struct ancestry *ancestry, const struct ids *tips,
                             struct ids *out)
{
    AUTO_FREE uint32_t *most = calloc(2 * ancestry->nodes.count + 1, sizeof(*most));
    if (!most)
        return -ENOMEM;
    uint32_t *least = most + ancestry->nodes.count;
    count_tips(ancestry, tips, (struct merge_test){as_given, most}, most);
    count_tips(ancestry, tips, whole_merges, least);
    TRY(add_forks_in_history(ancestry, most, least, MAX_PARENTS, out));
    count_tips(ancestry, tips, (struct merge_test){as_given, NULL}, least);
    return add_forks_in_history(ancestry, least, least, 1, out);
}

/* Appends those of `ids` that are not in `known` yet, and adds them to it. */
static int add_unknown(const struct ids *ids, struct map *known, struct ids *out)
{
    ARRAY_EACH (id, ids)
        if (!map_get(known, id_number(*id)))
            TRY(map_set(known, id_number(*id), 1) ?: ARRAY_PUSH(out, *id));
    return 0;
}

/* Where two tips have several bases, those are merged first, and so are tips in their turn. */
int ancestry_possible_bases(const struct ancestry *ancestry, const struct ids *tips,
                            struct ids *out)
{
    AUTO_MAP struct map known = {0};
    AUTO_ARRAY struct ids all = {0};
    TRY(add_unknown(tips, &known, &all));
    size_t given = all.count, before = 0;
    for (int depth = 0; depth <= BASE_NESTING_LIMIT && all.count > before; depth++) {
        AUTO_ARRAY struct ids bases = {0};
        before = all.count;
        TRY(add_bases_of_tips(ancestry, &all, &bases) ?: add_unknown(&bases, &known, &all));
    }
    return all.count > given ? ARRAY_APPEND(out, all.items + given, all.count - given) : 0;
}
