#include "snapd/landing/missing_secrets.h"

#include "fs/secrets/credentials.h"

/* Gives each node a bit for each side that descends from it. */
static void mark_sides(const struct ancestry *ancestry, const struct id sides[2])
{
    ARRAY_EACH (node, &ancestry->nodes)
        node->marks = id_equal(node->id, sides[0]) | (unsigned)id_equal(node->id, sides[1]) << 1;
    ARRAY_EACH (node, &ancestry->order)
        for (size_t i = 0; i < MAX_PARENTS; i++)
            if ((*node)->parents[i])
                (*node)->parents[i]->marks |= (*node)->marks;
}

/* Finds the pull with a list that a snapshot has grown from, if there is one. */
static int find_source(struct store *store, const struct ancestor *node, struct id *out)
{
    AUTO_STRINGS struct strings paths = {0};
    for (; node && !paths.count; node = node->parents[0]) {
        TRY(snapshot_list_left_out(store, node->id, &paths));
        *out = paths.count ? node->id : (struct id){""};
    }
    return 0;
}

/* Between two forks of one pull, a file is missing only if it was deleted. */
static int list_paths(struct store *store, const struct ancestry *ancestry,
                      const struct id sources[2], size_t side, struct strings *out)
{
    ARRAY_EACH (node, &ancestry->nodes)
        if (node->marks == 1U << side ||
            (id_equal(node->id, sources[side]) && !id_equal(node->id, sources[!side])))
            TRY(snapshot_list_left_out(store, node->id, out));
    return 0;
}

static int adjust_path(struct tree *base, const struct tree *side, char *path)
{
    struct credential credential;
    if (!TRY(credential_find_lacking(side, base, path, &credential)))
        return 0;
    return credential_withhold(base, &credential);
}

static int adjust(void *context, struct graft *graft, const struct tree *before)
{
    (void)before;
    const struct strings *paths = context;
    ARRAY_EACH (path, paths)
        TRY(adjust_path(graft->tree, graft->source, *path));
    return 0;
}

int missing_secrets_adjust_base(struct drafts *drafts, const struct ancestry *ancestry,
                                const struct id sides[2], struct tree_state *base)
{
    struct store *store = drafts->daemon->store;
    struct id sources[2] = {0};
    if (!TRY(snapshots_have_left_out(store)))
        return 0;
    mark_sides(ancestry, sides);
    for (size_t i = 0; i < 2; i++)
        TRY(find_source(store, ancestry_find(ancestry, sides[i]), &sources[i]));
    for (size_t i = 0; i < 2; i++) {
        AUTO_STRINGS struct strings paths = {0};
        struct snapshot side;
        TRY(list_paths(store, ancestry, sources, i, &paths));
        if (paths.count)
            TRY(snapshot_load(store, sides[i], &side)
                    ?: drafts_graft(drafts, (struct grafting){&side.state, adjust, &paths}, base));
    }
    return 0;
}
