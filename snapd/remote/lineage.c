#include "snapd/remote/lineage.h"

#include "snapd/catalog/ancestry.h"

enum {
    LATEST = ROOTS_LIMIT - 64 /* the other places are for what has travelled */
};

void lineage_release(struct lineage *lineage)
{
    BUF_EACH (struct lineage_node, node, &lineage->nodes)
        json_decref(node->scope);
    buf_free(&lineage->nodes);
    buf_free(&lineage->roots);
    strings_free(&lineage->left_out);
}

/* Whether it was pulled, or is kept as what was pushed is. */
static bool may_have_travelled(struct store *store, const struct snapshot *snapshot)
{
    AUTO_JSON json_t *taken = NULL;
    return snapshot_is_foreign(snapshot) ||
           catalog_get(store, KEY_TAKEN(snapshot->workspace, snapshot->id), &taken) == 0;
}

/* The first is listed however long the history is, since a pull began with it. */
static int list_roots(struct store *store, const struct ancestry *ancestry, struct id tip,
                      struct buf *roots)
{
    AUTO_BUF struct buf ids = {0};
    TRY(ancestry_list(ancestry, tip, &ids));
    BUF_EACH (struct id, id, &ids) {
        struct snapshot at;
        TRY(snapshot_load(store, *id, &at));
        struct lineage_root root = {at.state.roots[AREA_PROJECT], *id};
        size_t count = BUF_COUNT(roots, struct lineage_root);
        if (at.removed ||
            (count >= LATEST && id != BUF_LAST(&ids, struct id) && !may_have_travelled(store, &at)))
            continue;
        if (count == ROOTS_LIMIT)
            buf_resize(roots, roots->length - sizeof(root));
        TRY(buf_add(roots, &root, sizeof(root)));
    }
    return 0;
}

static int add_node(const struct ancestor *ancestor, struct buf *nodes)
{
    struct lineage_node node = {ancestor->id, ancestor->cancels, .scope = ancestor->scope};
    for (size_t i = 0; i < MAX_PARENTS && ancestor->parents[i]; i++)
        node.parents[i] = ancestor->parents[i]->id;
    TRY(buf_add(nodes, &node, sizeof(node)));
    json_incref(node.scope);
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
static int list_nodes(struct ancestor *tip, struct buf *nodes)
{
    AUTO_BUF struct buf path = {0};
    TRY(tip->marks++ ? 0 : buf_add(&path, &tip, sizeof(ancestor_pointer)));
    while (path.length) {
        struct ancestor *node = *BUF_LAST(&path, ancestor_pointer), *next = unvisited_parent(node);
        if (next) {
            next->marks = 1;
            TRY(buf_add(&path, &next, sizeof(ancestor_pointer)));
        } else {
            buf_resize(&path, path.length - sizeof(ancestor_pointer));
            TRY(add_node(node, nodes));
        }
    }
    return 0;
}

int lineage_trace(struct store *store, struct id first, struct id last, struct lineage *out)
{
    AUTO(ancestry_release) struct ancestry ancestry = {0};
    struct id tips[] = {first, last};
    TRY(ancestry_load(store, &(struct buf){(char *)tips, sizeof(tips), 0}, &ancestry));
    TRY(list_roots(store, &ancestry, first, &out->roots));
    BUF_EACH (struct ancestor, node, &ancestry.nodes) {
        node->marks = 0;
        TRY(snapshot_list_left_out(store, node->id, &out->left_out));
    }
    return list_nodes(ancestry_find(&ancestry, first), &out->nodes)
               ?: list_nodes(ancestry_find(&ancestry, last), &out->nodes);
}
