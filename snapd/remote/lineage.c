#include "snapd/remote/lineage.h"

#include "snapd/catalog/ancestry.h"

enum {
    LATEST = ROOTS_LIMIT - 64 /* the other places are for what has travelled */
};

void lineage_release(struct lineage *lineage)
{
    ARRAY_EACH (node, &lineage->nodes)
        schema_release(&scope_schema, &node->scope);
    ARRAY_FREE(&lineage->nodes);
    ARRAY_FREE(&lineage->roots);
    strings_free(&lineage->left_out);
}

/* Whether it was pulled, or is kept as what was pushed is. */
static bool may_have_travelled(struct store *store, const struct snapshot *snapshot)
{
    return snapshot_is_foreign(snapshot) ||
           catalog_has(store, KEY_TAKEN(snapshot->workspace, snapshot->id)) > 0;
}

/* The first is listed however long the history is, since a pull began with it. */
static int list_roots(struct store *store, const struct ancestry *ancestry, struct id tip,
                      struct lineage_roots *roots)
{
    AUTO_ARRAY struct ids ids = {0};
    TRY(ancestry_list(ancestry, tip, &ids));
    ARRAY_EACH (id, &ids) {
        struct snapshot at;
        TRY(snapshot_load(store, *id, &at));
        struct lineage_root root = {at.state.roots[AREA_PROJECT], *id};
        size_t count = roots->count;
        if (at.removed ||
            (count >= LATEST && id != ARRAY_LAST(&ids) && !may_have_travelled(store, &at)))
            continue;
        if (count == ROOTS_LIMIT)
            roots->count--;
        TRY(ARRAY_PUSH(roots, root));
    }
    return 0;
}

static int add_node(struct ancestor *ancestor, struct lineage_nodes *nodes)
{
    struct lineage_node node = {ancestor->id, ancestor->cancels, .scope = ancestor->scope};
    for (size_t i = 0; i < MAX_PARENTS && ancestor->parents[i]; i++)
        node.parents[i] = ancestor->parents[i]->id;
    struct id previous = nodes->count ? ARRAY_LAST(nodes)->id : (struct id){""};
    node.continues = id_equal(node.parents[0], previous) && !id_is_set(node.parents[1]) &&
                     !id_is_set(node.cancels) && scope_is_whole(&node.scope);
    TRY(ARRAY_PUSH(nodes, node));
    ancestor->scope = (struct scope){0}; /* it has moved */
    return 0;
}

static struct ancestor *unvisited_parent(const struct ancestor *node)
{
    for (size_t i = 0; i < MAX_PARENTS; i++)
        if (node->parents[i] && !node->parents[i]->marks)
            return node->parents[i];
    return NULL;
}

/* First parents come first, so the list of a later snapshot begins with that of an earlier one. */
static int list_nodes(struct ancestor *tip, struct lineage_nodes *nodes)
{
    AUTO_ARRAY struct ancestors path = {0};
    TRY(tip->marks++ ? 0 : ARRAY_PUSH(&path, tip));
    while (path.count) {
        struct ancestor *node = *ARRAY_LAST(&path), *next = unvisited_parent(node);
        if (next) {
            next->marks = 1;
            TRY(ARRAY_PUSH(&path, next));
        } else {
            path.count--;
            TRY(add_node(node, nodes));
        }
    }
    return 0;
}

int lineage_trace(struct store *store, struct id first, struct id last, struct lineage *out)
{
    ASSERT(holds_rank(LOCK_REMOVAL));
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    struct id tips[] = {first, last};
    TRY(ancestry_load(store, &(struct ids){tips, COUNT_OF(tips), 0}, &ancestry));
    TRY(list_roots(store, &ancestry, first, &out->roots));
    ARRAY_EACH (node, &ancestry.nodes) {
        node->marks = 0;
        TRY(snapshot_list_left_out(store, node->id, &out->left_out));
    }
    return list_nodes(ancestry_find(&ancestry, first), &out->nodes)
               ?: list_nodes(ancestry_find(&ancestry, last), &out->nodes);
}
